# Our labeller and sampling on the paper's detector, which keeps the paper's optimiser.
_BASE_: base_vgg16.yaml
DATALOADER:
  SAMPLER_TRAIN: RepeatFactorTrainingSampler
  REPEAT_THRESHOLD: 1.0
CLASS_DIST:
  TARGET_LABELS: labeller
  TAU: 0.7
  LABELLER:
    ITERATIONS: 4000
    IMAGES: 10000
    ZOOM: 1.0
