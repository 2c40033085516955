# The paper's detector on the CPU benchmark, cut to a few minutes. It shows that the detector
# trains, and is far too short for a score that means anything.
_BASE_: ../base_vgg16.yaml
MODEL:
  ANCHOR_GENERATOR:
    SIZES: [[20, 40, 80, 160]]
  RPN:
    POST_NMS_TOPK_TEST: 100
  ROI_HEADS:
    BATCH_SIZE_PER_IMAGE: 64
INPUT:
  MIN_SIZE_TRAIN: [160, 192]
  MIN_SIZE_TEST: 176
DATASETS:
  TRAIN_LABEL: [bdd-day-night/day_train.json]
  TRAIN_UNLABEL: [bdd-day-night/night_train.json]
DATALOADER:
  NUM_WORKERS: 0
SOLVER:
  IMS_PER_BATCH: 1
  BASE_LR: 0.001
  WARMUP_ITERS: 20
  MAX_ITER: 160
SEMISUPNET:
  BURN_UP_STEP: 120
  EMA_KEEP_RATE: 0.95
CLASS_DIST:
  ESTIMATOR: squared
  SELECT: last
  CLASSES: [car, person, truck, bus]
  TAU: 0.4
  COUNT_CAP: 0.4  # So young a teacher gives everything middling scores, and the count runs away.
  STRONG_LONG_SIDE: [448, 544]
  THRESHOLD_PERIOD: 10
  THRESHOLD_IMAGES: 20
OUTPUT_DIR: output/bdd_day_to_night/class_dist_vgg16
