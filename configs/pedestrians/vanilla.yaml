# Vanilla self-training: the detector that ends burn-in labels the target, once.
_BASE_: class_dist.yaml
CLASS_DIST:
  TARGET_LABELS: once
OUTPUT_DIR: output/pedestrians/vanilla
