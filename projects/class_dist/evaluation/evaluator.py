"""mAP50 as a Detectron2 evaluator."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from detectron2.evaluation import DatasetEvaluator
from detectron2.structures import Instances
from detectron2.utils import comm

from class_dist.data.dataset import Dataset, Record
from class_dist.data.loading import load_dataset
from class_dist.evaluation.average_precision import Detections, match_detections, score_matches
from class_dist.evaluation.matches import write_matches
from class_dist.evaluation.results import write_results


def as_detections(found: Instances) -> Detections:
    found = found.to("cpu")
    return Detections(
        found.pred_boxes.tensor.numpy().astype(np.float64),
        found.scores.numpy().astype(np.float64),
        found.pred_classes.numpy().copy(),
    )


class AP50Evaluator(DatasetEvaluator):
    """VOC-style mAP50 and per-class AP for any dataset, computed in memory.

    Args:
        dataset: a catalog name, a path, or a loaded dataset.
        classes: the names of the model's classes, if they are not the dataset's in its order.
        results_file: where to write the detections as a COCO result list, if anywhere. How each
            was judged goes beside it as .npz, for `compare`.
    """

    def __init__(
        self,
        dataset: str | Dataset,
        classes: Sequence[str] | None = None,
        results_file: Path | None = None,
    ) -> None:
        if not isinstance(dataset, Dataset):
            dataset = load_dataset(dataset, "test")
        self.dataset = dataset.with_classes(classes or dataset.classes)
        self.results_file = results_file
        self.reset()

    def reset(self) -> None:
        self.detections: dict[Any, Detections] = {}

    def process(self, inputs: list[Record], outputs: list[Record]) -> None:
        for sample, output in zip(inputs, outputs, strict=True):
            self.detections[sample["image_id"]] = as_detections(output["instances"])

    def evaluate(self) -> dict[str, dict[str, float]]:
        """{"bbox": {"AP50": …, "AP50-<class>": …}}, in every process."""
        for share in comm.all_gather(self.detections):
            self.detections.update(share)
        matches = match_detections(self.dataset, self.detections)
        if self.results_file and comm.is_main_process():
            write_results(self.results_file, self.dataset, self.detections)
            write_matches(self.results_file.with_suffix(".npz"), matches)
        return {"bbox": score_matches(matches)}
