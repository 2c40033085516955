# Ours: the settings of ../base_best_vgg16.yaml, on this scenario.
_BASE_: class_dist.yaml
DATALOADER:
  SAMPLER_TRAIN: RepeatFactorTrainingSampler
  REPEAT_THRESHOLD: 1.0
CLASS_DIST:
  TARGET_LABELS: labeller
  ESTIMATOR: counted
  SELECT: label_free
  TAU: 0.7
  LABELLER:
    ITERATIONS: 4000
    IMAGES: 10000
    ZOOM: 1.0
OUTPUT_DIR: output/cityscapes_to_foggy/best
