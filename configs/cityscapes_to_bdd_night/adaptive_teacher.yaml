# Adaptive Teacher's method in full, on the same pretrained detector and schedule as the others.
_BASE_: class_dist.yaml
SEMISUPNET:
  BBOX_THRESHOLD: 0.8
  DIS_TYPE: vgg4
  UNSUP_LOSS_WEIGHT: 1.0
CLASS_DIST:
  THRESHOLDS: fixed
  SOURCE_VIEWS: both
  PSEUDO_BOX_LOSSES: false
  TEACHER_MODE: train
OUTPUT_DIR: output/cityscapes_to_bdd_night/adaptive_teacher
