# τ and Adaptive Teacher's threshold, each at its paper's value and 0.15 from it, on night_train.
settings:
  SOLVER.MAX_ITER: 3300
  DATASETS.TEST: bdd-day-night/night_train.json
methods:
  class_dist:
    config: ../bdd_day_to_night/class_dist.yaml
    grid: {CLASS_DIST.TAU: [0.6, 0.75]}
  adaptive_teacher:
    config: ../bdd_day_to_night/adaptive_teacher.yaml
    burn_in: ../bdd_day_to_night/source_only.yaml
    grid: {SEMISUPNET.BBOX_THRESHOLD: [0.8, 0.65]}
