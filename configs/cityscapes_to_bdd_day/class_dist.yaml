# The paper's small-to-large scenario. It scores seven classes: BDD100K has almost no trains.
_BASE_: ../base_vgg16.yaml
DATASETS:
  TRAIN_LABEL: [cityscapes_polygon_train]
  TRAIN_UNLABEL: [bdd100k_day_train]
  TEST: [bdd100k_day_val]
CLASS_DIST:
  ESTIMATOR: squared
  SELECT: last
  DROP: [train]
TEST:
  EVAL_PERIOD: 4000
OUTPUT_DIR: output/cityscapes_to_bdd_day/class_dist
