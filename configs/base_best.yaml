# Our recipe, on the light detector. docs/method.md explains it, and docs/results.md weighs its parts.
_BASE_: base_resnet18.yaml
DATALOADER:
  SAMPLER_TRAIN: RepeatFactorTrainingSampler
  REPEAT_THRESHOLD: 1.0
SOLVER:
  BASE_LR: 0.002
  LR_SCHEDULER_NAME: WarmupCosineLR
  MAX_ITER: 2200
SEMISUPNET:
  BURN_UP_STEP: 800
  EMA_KEEP_RATE: 0.99
CLASS_DIST:
  OPTIMIZER: muon
  TARGET_LABELS: labeller
  TAU: 0.7
