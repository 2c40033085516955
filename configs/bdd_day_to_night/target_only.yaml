# The labelled target takes the source's place, from the first iteration.
_BASE_: class_dist.yaml
CLASS_DIST:
  TARGET_LABELS: only
OUTPUT_DIR: output/bdd_day_to_night/target_only
