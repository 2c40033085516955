# Kay et al.'s experiments in small, on a CPU: what adapting to one camera is worth, in labels.
output: output/studies/pedestrians
figure: label_curve
methods:
  source_only:
    config: ../pedestrians/source_only.yaml
    grid: {CLASS_DIST.ADD.COUNT: [0, 1, 4]}
  vanilla: ../pedestrians/vanilla.yaml
  refined: ../pedestrians/refined.yaml
  class_dist:
    config: ../pedestrians/class_dist.yaml
    grid: {CLASS_DIST.ADD.COUNT: [0, 1]}
