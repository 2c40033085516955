# The published CFC-DAOD split, from the Kenai's left bank to its side channel, with dynamic
# thresholds. Its frames have their three channels already. It has not been run on the dataset.
_BASE_: ../cfc_kenai_to_elwha/class_dist.yaml
DATASETS:
  TRAIN_LABEL: [cfc-daod/cfc_train.json]
  TRAIN_UNLABEL: [cfc-daod/cfc_channel_train.json]
  VAL: [cfc-daod/cfc_val.json]
  TEST: [cfc-daod/cfc_channel_test.json]
CLASS_DIST:
  ADD:
    FROM: []
    UNIT: images
OUTPUT_DIR: output/cfc_kenai_to_channel/class_dist
