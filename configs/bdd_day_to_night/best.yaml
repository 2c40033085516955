# Ours: the recipe of `adapt`, on the data and the detector of class_dist.yaml.
_BASE_: ../base_best.yaml
DATASETS:
  TRAIN_LABEL: [bdd-day-night/day_train.json]
  TRAIN_UNLABEL: [bdd-day-night/night_train.json]
  TEST: [bdd-day-night/night_test.json]
CLASS_DIST:
  CLASSES: [car, person, truck, bus]
OUTPUT_DIR: output/bdd_day_to_night/best
