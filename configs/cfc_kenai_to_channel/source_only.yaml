# The lower bound: the same iterations, strong view and averaged teacher, with no target step.
_BASE_: class_dist.yaml
CLASS_DIST:
  TARGET_LABELS: none
OUTPUT_DIR: output/cfc_kenai_to_channel/source_only
