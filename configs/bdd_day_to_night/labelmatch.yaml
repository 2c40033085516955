# LabelMatch: the source's class ratio and the source's objects per image.
_BASE_: class_dist.yaml
CLASS_DIST:
  RATIO: source
  COUNT: source
OUTPUT_DIR: output/bdd_day_to_night/labelmatch
