# An ablation: the dynamic count with the source's class ratio.
_BASE_: class_dist.yaml
CLASS_DIST:
  RATIO: source
OUTPUT_DIR: output/bdd_day_to_night/source_ratio
