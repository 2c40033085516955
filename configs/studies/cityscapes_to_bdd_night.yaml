# The paper's table for this scenario, with Adaptive Teacher and Mean Teacher beside it.
methods:
  - ../cityscapes_to_bdd_night/source_only.yaml
  - ../cityscapes_to_bdd_night/mean_teacher.yaml
  - ../cityscapes_to_bdd_night/adaptive_teacher.yaml
  - ../cityscapes_to_bdd_night/labelmatch.yaml
  - ../cityscapes_to_bdd_night/class_dist.yaml
  - ../cityscapes_to_bdd_night/target_only.yaml
  - ../cityscapes_to_bdd_night/all_labels.yaml
