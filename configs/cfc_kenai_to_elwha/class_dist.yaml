# Caltech Fish Counting from the Kenai to the Elwha, as in Kay et al., with dynamic thresholds.
# They give no schedule, so this one is ours. It has not been run on the dataset.
_BASE_: ../base_resnet50_fpn.yaml
MODEL:
  ANCHOR_GENERATOR:
    SIZES: [[16], [32], [64], [128], [256]]
DATASETS:
  TRAIN_LABEL: ["cfc_kenai_train::channels=3"]
  # Of 2.6 million frames: about as many as the self-training below has time to see.
  TRAIN_UNLABEL: ["cfc_elwha_unlabelled::channels=3,limit=320000"]
  VAL: ["cfc_kenai_val::channels=3"]
  TEST: ["cfc_elwha::channels=3"]
TEST:
  EVAL_PERIOD: 4000
CLASS_DIST:
  SELECT: realistic
  ADD:
    FROM: ["cfc_elwha_labelled::channels=3"]
OUTPUT_DIR: output/cfc_kenai_to_elwha/class_dist
