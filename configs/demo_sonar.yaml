# What `class-dist demo --sonar` trains on its generated clips.
_BASE_: base_small.yaml
MODEL:
  ANCHOR_GENERATOR:
    SIZES: [[16], [24]]
    ASPECT_RATIOS: [[0.4, 1.0]]
INPUT:
  MIN_SIZE_TRAIN: [96]
  MIN_SIZE_TEST: 96
SOLVER:
  MAX_ITER: 300
SEMISUPNET:
  BURN_UP_STEP: 150
  EMA_KEEP_RATE: 0.96
CLASS_DIST:
  STRONG_LONG_SIDE: [128, 192]
  THRESHOLD_PERIOD: 50
