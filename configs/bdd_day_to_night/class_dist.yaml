# The paper's method on the CPU benchmark. The other methods here change only what they must.
_BASE_: ../base_resnet18.yaml
DATASETS:
  TRAIN_LABEL: [bdd-day-night/day_train.json]
  TRAIN_UNLABEL: [bdd-day-night/night_train.json]
  TEST: [bdd-day-night/night_test.json]
CLASS_DIST:
  ESTIMATOR: squared
  SELECT: last
  CLASSES: [car, person, truck, bus]
OUTPUT_DIR: output/bdd_day_to_night/class_dist
