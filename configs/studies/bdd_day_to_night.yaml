# The Mean Teacher methods on the CPU benchmark. All but target_only start from one burn-in.
settings:
  SOLVER.MAX_ITER: 3300
methods:
  source_only: ../bdd_day_to_night/source_only.yaml
  mean_teacher: ../bdd_day_to_night/mean_teacher.yaml
  adaptive_teacher:
    config: ../bdd_day_to_night/adaptive_teacher.yaml
    burn_in: ../bdd_day_to_night/source_only.yaml
  labelmatch: ../bdd_day_to_night/labelmatch.yaml
  source_ratio: ../bdd_day_to_night/source_ratio.yaml
  class_dist: ../bdd_day_to_night/class_dist.yaml
  counted:
    config: ../bdd_day_to_night/class_dist.yaml
    settings: {CLASS_DIST.ESTIMATOR: counted}
  true_ratio: ../bdd_day_to_night/true_ratio.yaml
  target_only: ../bdd_day_to_night/target_only.yaml
  all_labels: ../bdd_day_to_night/all_labels.yaml
