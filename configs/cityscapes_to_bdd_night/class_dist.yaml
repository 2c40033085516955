# The paper's day-to-night scenario, where night is every frame that is not daytime.
_BASE_: ../cityscapes_to_bdd_day/class_dist.yaml
DATASETS:
  TRAIN_UNLABEL: [bdd100k_night_train]
  TEST: [bdd100k_night_val]
CLASS_DIST:
  ESTIMATOR: squared
  SELECT: last
OUTPUT_DIR: output/cityscapes_to_bdd_night/class_dist
