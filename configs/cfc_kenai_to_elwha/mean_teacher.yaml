# Mean Teacher: every detection over one fixed threshold is a hard label.
_BASE_: class_dist.yaml
SEMISUPNET:
  BBOX_THRESHOLD: 0.8
CLASS_DIST:
  THRESHOLDS: fixed
OUTPUT_DIR: output/cfc_kenai_to_elwha/mean_teacher
