# What best.yaml's target step learns from, in short runs from one burn-in.
settings:
  SOLVER.MAX_ITER: 1400
  CLASS_DIST.SELECT: last
methods:
  nothing:
    config: ../bdd_day_to_night/best.yaml
    settings: {CLASS_DIST.TARGET_LABELS: none}
  mean_teacher:
    config: ../bdd_day_to_night/best.yaml
    settings: {CLASS_DIST.TARGET_LABELS: pseudo, CLASS_DIST.TAU: 0.6}
  labeller: ../bdd_day_to_night/best.yaml
  true_labels:
    config: ../bdd_day_to_night/best.yaml
    settings: {CLASS_DIST.TARGET_LABELS: supervised}
