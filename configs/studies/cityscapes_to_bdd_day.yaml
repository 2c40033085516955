# The paper's table for this scenario, with Adaptive Teacher and Mean Teacher beside it.
methods:
  - ../cityscapes_to_bdd_day/source_only.yaml
  - ../cityscapes_to_bdd_day/mean_teacher.yaml
  - ../cityscapes_to_bdd_day/adaptive_teacher.yaml
  - ../cityscapes_to_bdd_day/labelmatch.yaml
  - ../cityscapes_to_bdd_day/class_dist.yaml
  - ../cityscapes_to_bdd_day/target_only.yaml
  - ../cityscapes_to_bdd_day/all_labels.yaml
