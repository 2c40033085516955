# Vanilla self-training, with the labels refined by tracking, which needs consecutive frames.
_BASE_: class_dist.yaml
DATASETS:
  TRAIN_UNLABEL: ["cfc_elwha_unlabelled::channels=3,span=1-100"]
CLASS_DIST:
  TARGET_LABELS: once
  ONCE:
    REFINE: true
OUTPUT_DIR: output/cfc_kenai_to_elwha/refined
