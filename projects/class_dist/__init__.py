"""Adapt a detector to unlabelled images whose look and class ratio have shifted."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Imported on first use: PyTorch and Detectron2 take seconds, and most commands need neither.
_EXPORTS = {
    "AP50Evaluator": "evaluation.evaluator",
    "ClassDistTrainer": "engine.trainer",
    "Detector": "inference.detector",
    "Tracker": "video.settings",
    "TrackingEvaluator": "video.evaluator",
    "UserError": "errors",
    "adapt": "adaptation",
    "add_class_dist_config": "config",
    "class_ratios": "commands",
    "compare": "experiments.comparison",
    "evaluate": "engine.runs",
    "evaluate_results": "commands",
    "evaluate_tracks": "video.scoring",
    "export": "inference.export",
    "inspect_dataset": "commands",
    "label_curve": "video.curve",
    "label_target": "video.labelling",
    "load_config": "settings",
    "load_dataset": "data.loading",
    "predict": "inference.prediction",
    "register_dataset": "data.catalog",
    "run_demo": "demo.run",
    "sweep": "experiments.sweep",
    "track": "video.tracking",
    "train": "engine.runs",
    "tune_tracker": "video.tuning",
    "write_report": "report.run_page",
}
__all__ = list(_EXPORTS)


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_EXPORTS[name]}"), name)


def __dir__() -> list[str]:
    return __all__
