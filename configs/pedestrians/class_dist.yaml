# People, from BDD100K's dash cameras to the fixed camera of PETS09-S2L1, with dynamic thresholds.
# The video's first 500 frames are the target, and its last 265 the test set.
_BASE_: ../base_resnet18.yaml
MODEL:  # A head start on the same source: train bdd_day_to_night/source_only.yaml first.
  WEIGHTS: output/bdd_day_to_night/source_only/model_burn_in.pth
DATASETS:
  TRAIN_LABEL: [bdd-day-night/day_train.json]
  TRAIN_UNLABEL: ["pedestrians/PETS09-S2L1::span=1-500"]
  VAL: [bdd-day-night/day_val.json]
  TEST: ["pedestrians/PETS09-S2L1::span=531-"]
INPUT:  # The source at its own size, and the video at half of its.
  MIN_SIZE_TRAIN: [256, 288, 320]
  MAX_SIZE_TRAIN: 640
  MIN_SIZE_TEST: 288
SOLVER:
  MAX_ITER: 500
SEMISUPNET:
  BURN_UP_STEP: 300
  EMA_KEEP_RATE: 0.97
TEST:
  EVAL_PERIOD: 500  # So the candidates are the ends of the burn-in and of the run.
CLASS_DIST:
  SELECT: realistic
  CLASSES: [person]
  STRONG_LONG_SIDE: []
  THRESHOLD_PERIOD: 50
  THRESHOLD_IMAGES: 100
  ADD:
    CLIP_FRAMES: 50
OUTPUT_DIR: output/pedestrians/class_dist
