"""VOC-style average precision at IoU 0.5, on arrays."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from class_dist.data.dataset import Dataset, Record

IOU_THRESHOLD = 0.5


class Detections(NamedTuple):
    """Those of one image."""

    boxes: np.ndarray  # (n, 4), XYXY.
    scores: np.ndarray  # (n,)
    classes: np.ndarray  # (n,), indices into the dataset's classes.


def _iou(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    sides = np.minimum(a[:, None, 2:], b[:, 2:]) - np.maximum(a[:, None, :2], b[:, :2])
    overlap = sides.clip(0).prod(axis=2)
    area_a, area_b = ((x[:, 2:] - x[:, :2]).clip(0).prod(axis=1) for x in (a, b))
    return overlap / (area_a[:, None] + area_b - overlap)


def match(detections: Detections, annotations: list[Record]) -> np.ndarray:
    """Per detection: 1 for a true positive, 0 for a false one, -1 if it counts neither way."""
    outcome = np.zeros(len(detections.scores), dtype=np.int8)
    if not annotations:
        return outcome
    overlaps = _iou(detections.boxes, np.array([box["bbox"] for box in annotations]))
    overlaps[detections.classes[:, None] != [box["category_id"] for box in annotations]] = 0
    claimed = overlaps.argmax(axis=1)
    best_first = np.argsort(-detections.scores, kind="stable")
    hits = best_first[overlaps.max(axis=1)[best_first] > IOU_THRESHOLD]
    outcome[hits[np.unique(claimed[hits], return_index=True)[1]]] = 1
    ignored = np.array([box["iscrowd"] for box in annotations], dtype=bool)
    outcome[hits[ignored[claimed[hits]]]] = -1
    return outcome


def average_precision(scores: np.ndarray, correct: np.ndarray, objects: int) -> float:
    """The area under the interpolated precision curve, from 0 to 1."""
    correct = correct[np.argsort(-scores, kind="stable")]
    precision = correct.cumsum() / np.arange(1, len(correct) + 1)
    interpolated = np.maximum.accumulate(precision[::-1])[::-1]
    return float(interpolated[correct].sum() / objects)


def score_detections(dataset: Dataset, detections: Mapping[Any, Detections]) -> dict[str, float]:
    """`AP50` and each `AP50-<class>` in percent, given detections by `image_id`.

    A class with no boxes in `dataset` has no AP, and stays out of the mean.
    """
    parts = [(np.empty(0), np.empty(0, np.int64), np.empty(0, np.int8))]
    for record in dataset.records:
        if (found := detections.get(record["image_id"])) is not None:
            parts.append((found.scores, found.classes, match(found, record["annotations"])))
    scores, classes, outcome = map(np.concatenate, zip(*parts, strict=True))
    per_class = {}
    for index, (name, objects) in enumerate(dataset.boxes_per_class().items()):
        if objects:
            counted = (classes == index) & (outcome >= 0)
            area = average_precision(scores[counted], outcome[counted] == 1, objects)
            per_class[f"AP50-{name}"] = 100 * area
    return {"AP50": float(np.mean(list(per_class.values())))} | per_class if per_class else {}
