"""The trainer's side jobs."""

from class_dist.engine.hooks.labelling import Labelling
from class_dist.engine.hooks.periodic import Checkpoints, Evaluations
from class_dist.engine.hooks.progress import Progress
from class_dist.engine.hooks.report import Report
from class_dist.engine.hooks.selection import Selection
from class_dist.engine.hooks.stops import Stops
from class_dist.engine.hooks.thresholds import ThresholdUpdates

__all__ = [
    "Checkpoints",
    "Evaluations",
    "Labelling",
    "Progress",
    "Report",
    "Selection",
    "Stops",
    "ThresholdUpdates",
]
