# An oracle ablation: the dynamic count with the target's true class ratio.
_BASE_: class_dist.yaml
CLASS_DIST:
  RATIO: "true"
OUTPUT_DIR: output/cityscapes_to_bdd_night/true_ratio
