# The paper's clear-to-foggy scenario, on all three levels of fog.
_BASE_: ../base_vgg16.yaml
DATASETS:
  TRAIN_LABEL: [cityscapes_polygon_train]
  TRAIN_UNLABEL: [cityscapes_foggy_polygon_train]
  TEST: [cityscapes_foggy_polygon_val]
SOLVER:
  MAX_ITER: 76000
TEST:
  EVAL_PERIOD: 4000
CLASS_DIST:
  ESTIMATOR: squared
  SELECT: last
OUTPUT_DIR: output/cityscapes_to_foggy/class_dist
