# The labelled target takes the source's place, from the first iteration.
_BASE_: class_dist.yaml
CLASS_DIST:
  TARGET_LABELS: only
OUTPUT_DIR: output/cityscapes_to_bdd_night/target_only
