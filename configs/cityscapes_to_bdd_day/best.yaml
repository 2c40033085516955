# Ours: a labeller on frozen DINOv2 labels the target, at thresholds from our ratio estimator.
_BASE_: class_dist.yaml
CLASS_DIST:
  TARGET_LABELS: labeller
  ESTIMATOR: counted
  TAU: 0.7
  LABELLER:
    ITERATIONS: 4000
OUTPUT_DIR: output/cityscapes_to_bdd_day/best
