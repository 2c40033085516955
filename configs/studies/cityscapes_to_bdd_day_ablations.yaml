# The paper's ablations: where the ratio comes from, and τ. It shares the table's runs.
output: output/cityscapes_to_bdd_day
methods:
  source_only: ../cityscapes_to_bdd_day/source_only.yaml
  labelmatch: ../cityscapes_to_bdd_day/labelmatch.yaml
  source_ratio: ../cityscapes_to_bdd_day/source_ratio.yaml
  class_dist: ../cityscapes_to_bdd_day/class_dist.yaml
  true_ratio: ../cityscapes_to_bdd_day/true_ratio.yaml
  tau:
    config: ../cityscapes_to_bdd_day/class_dist.yaml
    grid:
      CLASS_DIST.TAU: [0.4, 0.5, 0.7, 0.8]
