# best.yaml on other pairs of domains, each with a control that has no target step.
# Compare a pair at a time: their test sets differ.
settings:
  SOLVER.MAX_ITER: 1400
grid:
  CLASS_DIST.TARGET_LABELS: [none, labeller]
methods:
  day_to_highway:
    config: ../bdd_day_to_night/best.yaml
    settings:
      DATASETS.TRAIN_UNLABEL: bdd-day-night/day_highway.json
      DATASETS.TEST: bdd-day-night/day_highway.json
  day_to_day:
    config: ../bdd_day_to_night/best.yaml
    settings:
      DATASETS.TRAIN_UNLABEL: bdd-day-night/day_val.json
      DATASETS.TEST: bdd-day-night/day_val.json
  night_to_day:
    config: ../bdd_day_to_night/best.yaml
    settings:
      DATASETS.TRAIN_LABEL: bdd-day-night/night_train.json
      DATASETS.TRAIN_UNLABEL: bdd-day-night/day_val.json
      DATASETS.TEST: bdd-day-night/day_val.json
  day_to_pedestrians:
    config: ../bdd_day_to_night/best.yaml
    settings:
      DATASETS.TRAIN_UNLABEL: "pedestrians/PETS09-S2L1::span=1-500"
      DATASETS.TEST: "pedestrians/PETS09-S2L1::span=531-"
      # The sizes that `adapt` picks for this pair.
      INPUT.MIN_SIZE_TEST: 328
      INPUT.MIN_SIZE_TRAIN: [192, 328, 375]
      CLASS_DIST.STRONG_LONG_SIDE: []
