# Figure 1B of Kay et al.: error against labelled Elwha frames, with the self-training runs marked.
output: output/studies/cfc_labels
figure: label_curve
methods:
  source_only:
    config: ../cfc_kenai_to_elwha/source_only.yaml
    grid: {CLASS_DIST.ADD.COUNT: [0, 1, 5, 10, 25, 50]}
  vanilla:
    config: ../cfc_kenai_to_elwha/vanilla.yaml
    grid: {CLASS_DIST.ONCE.SCORE: [0.5, 0.6, 0.7, 0.8], CLASS_DIST.ADD.COUNT: [0, 5, 25]}
  refined: ../cfc_kenai_to_elwha/refined.yaml
  mean_teacher: ../cfc_kenai_to_elwha/mean_teacher.yaml
  class_dist:
    config: ../cfc_kenai_to_elwha/class_dist.yaml
    grid: {CLASS_DIST.ADD.COUNT: [0, 5, 25]}
