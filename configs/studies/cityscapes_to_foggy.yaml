# The paper's table for this scenario, with Adaptive Teacher and Mean Teacher beside it.
methods:
  - ../cityscapes_to_foggy/source_only.yaml
  - ../cityscapes_to_foggy/mean_teacher.yaml
  - ../cityscapes_to_foggy/adaptive_teacher.yaml
  - ../cityscapes_to_foggy/labelmatch.yaml
  - ../cityscapes_to_foggy/class_dist.yaml
  - ../cityscapes_to_foggy/target_only.yaml
  - ../cityscapes_to_foggy/all_labels.yaml
