# The labeller of CLASS_DIST.TARGET_LABELS "labeller": the light detector's heads on frozen DINOv2.
# Its data, image size, anchors, batch and length come from the run that it serves.
_BASE_: base_best.yaml
MODEL:
  BACKBONE:
    NAME: build_dinov2_backbone
INPUT:
  RANDOM_FLIP: none
CLASS_DIST:
  TARGET_LABELS: none
  REPORT: false
