# The CPU benchmark's headline rows, with three seeds.
seeds: [0, 1, 2]
methods:
  source_only:
    config: ../bdd_day_to_night/source_only.yaml
    settings: &length {SOLVER.MAX_ITER: 3300}
  adaptive_teacher:
    config: ../bdd_day_to_night/adaptive_teacher.yaml
    settings: *length
    burn_in: ../bdd_day_to_night/source_only.yaml
  adaptive_teacher_own_burn_in:
    config: ../bdd_day_to_night/adaptive_teacher.yaml
    settings: *length
    seeds: 0
  best: ../bdd_day_to_night/best.yaml
  all_labels:
    config: ../bdd_day_to_night/all_labels.yaml
    settings: *length
