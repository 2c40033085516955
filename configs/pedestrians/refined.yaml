# Vanilla self-training, with the labels refined by tracking.
_BASE_: class_dist.yaml
CLASS_DIST:
  TARGET_LABELS: once
  ONCE:
    REFINE: true
OUTPUT_DIR: output/pedestrians/refined
