# Sound runs and runs made to decay, to measure the checkpoint rules on: benchmarks/selection.py.
settings:
  DATASETS.VAL: bdd-day-night/day_val.json
  DATASETS.TEST: bdd-day-night/night_train.json
  SOLVER.MAX_ITER: 2900
  SEMISUPNET.EMA_KEEP_RATE: 0.98
  TEST.EVAL_PERIOD: 100
methods:
  class_dist:
    config: ../bdd_day_to_night/class_dist.yaml
    settings: &sound {SOLVER.MAX_ITER: 3300, SEMISUPNET.EMA_KEEP_RATE: 0.995}
    grid: {CLASS_DIST.TAU: [0.6, 0.75]}
  adaptive_teacher:
    config: ../bdd_day_to_night/adaptive_teacher.yaml
    burn_in: ../bdd_day_to_night/source_only.yaml
    settings: *sound
  low_tau:
    config: ../bdd_day_to_night/class_dist.yaml
    settings: {CLASS_DIST.TAU: 0.3, CLASS_DIST.THRESHOLD_PERIOD: 100}
  high_rate:
    config: ../bdd_day_to_night/class_dist.yaml
    burn_in: ../bdd_day_to_night/source_only.yaml
    settings: {SOLVER.BASE_LR: 0.004}
  wrong_ratio:
    config: ../bdd_day_to_night/class_dist.yaml
    settings: {CLASS_DIST.RATIO: configs/bdd_day_to_night/wrong_ratio.json, CLASS_DIST.COUNT: source}
