"""A picture of target images with the detections before and after adapting."""

from pathlib import Path

import torch
from detectron2.config import CfgNode
from PIL.Image import Image

from class_dist.data.dataset import Dataset
from class_dist.data.loaders import inference_batches
from class_dist.data.views import Views
from class_dist.evaluation.evaluator import as_detections
from class_dist.report.drawing import detection_marks, draw, save_grid

_IMAGES, _MIN_SCORE = 3, 0.5


@torch.no_grad()
def draw_detections(
    path: Path, cfg: CfgNode, models: dict[str, torch.nn.Module], dataset: Dataset
) -> None:
    """A row for each of `models`, titled by its key, on evenly spaced images of `dataset`."""
    records = dataset.records[:: max(1, len(dataset.records) // _IMAGES)][:_IMAGES]
    batches = list(inference_batches(records, Views.from_config(cfg).test, workers=0))
    rows: list[list[Image]] = []
    for title, model in models.items():
        rows.append([])
        for batch in batches:
            found = as_detections(model.eval()(batch)[0]["instances"]).over(_MIN_SCORE)
            marks = detection_marks(found, dataset.classes)
            rows[-1].append(draw(batch[0]["file_name"], marks, width=480, title=title))
    if batches:
        save_grid(path, rows)
