# The upper bound: the target step learns the target's own labels in place of pseudo-labels.
_BASE_: class_dist.yaml
CLASS_DIST:
  TARGET_LABELS: supervised
OUTPUT_DIR: output/cfc_kenai_to_channel/all_labels
