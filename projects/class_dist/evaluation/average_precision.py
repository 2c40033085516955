"""VOC-style average precision at IoU 0.5, on arrays."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from class_dist.data.dataset import Dataset, Record
from class_dist.evaluation.matches import Matches, in_fixed_order

IOU_THRESHOLD = 0.5


class Detections(NamedTuple):
    """Those of one image."""

    boxes: np.ndarray  # (n, 4), XYXY.
    scores: np.ndarray  # (n,)
    classes: np.ndarray  # (n,), indices into the dataset's classes.

    @classmethod
    def of_rows(cls, rows: ArrayLike) -> "Detections":
        """From rows of corners, score and class."""
        table = np.reshape(np.asarray(rows, np.float64), (-1, 6))
        return cls(table[:, :4], table[:, 4], table[:, 5].astype(int))

    def over(self, score: float | np.ndarray) -> "Detections":
        """Those that reach `score`, which may be one for each."""
        return Detections(*(part[self.scores >= score] for part in self))

    def rows(self) -> Iterator[tuple[list[float], float, int]]:
        return zip(self.boxes.tolist(), self.scores.tolist(), self.classes.tolist(), strict=True)


def iou(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    sides = np.minimum(a[:, None, 2:], b[:, 2:]) - np.maximum(a[:, None, :2], b[:, :2])
    overlap = sides.clip(0).prod(axis=2)
    area_a, area_b = ((x[:, 2:] - x[:, :2]).clip(0).prod(axis=1) for x in (a, b))
    return overlap / (area_a[:, None] + area_b - overlap)


def match(detections: Detections, annotations: list[Record]) -> np.ndarray:
    """Per detection: 1 for a true positive, 0 for a false one, -1 if it counts neither way."""
    outcome = np.zeros(len(detections.scores), dtype=np.int8)
    if not annotations:
        return outcome
    overlaps = iou(detections.boxes, np.array([box["bbox"] for box in annotations]))
    overlaps[detections.classes[:, None] != [box["category_id"] for box in annotations]] = 0
    claimed = overlaps.argmax(axis=1)
    best_first = np.argsort(-detections.scores, kind="stable")
    hits = best_first[overlaps.max(axis=1)[best_first] > IOU_THRESHOLD]
    outcome[hits[np.unique(claimed[hits], return_index=True)[1]]] = 1
    ignored = np.array([box["iscrowd"] for box in annotations], dtype=bool)
    outcome[hits[ignored[claimed[hits]]]] = -1
    return outcome


def average_precision(correct: np.ndarray, objects: int) -> float:
    """The area under the interpolated precision curve, from 0 to 1. `correct` is best first."""
    precision = correct.cumsum() / np.arange(1, len(correct) + 1)
    interpolated = np.maximum.accumulate(precision[::-1])[::-1]
    return float(interpolated[correct].sum() / objects)


def match_detections(dataset: Dataset, detections: Mapping[Any, Detections]) -> Matches:
    """Given detections by `image_id`."""
    order, fingerprint = in_fixed_order(dataset)
    parts = [(np.empty(0, np.int32), np.empty(0), np.empty(0, np.int32), np.empty(0, np.int8))]
    for place, record in zip(np.argsort(order), dataset.records, strict=True):
        if (found := detections.get(record["image_id"])) is not None:
            images = np.full(len(found.scores), place, np.int32)
            parts.append((images, found.scores, found.classes, match(found, record["annotations"])))
    images, scores, classes, outcome = map(np.concatenate, zip(*parts, strict=True))
    ranked = np.argsort(-scores, kind="stable")
    ranked = ranked[outcome[ranked] >= 0]
    judged = images[ranked], classes[ranked], outcome[ranked] == 1
    return Matches(*judged, dataset.counts()[order], dataset.classes, fingerprint)


def score_matches(matches: Matches) -> dict[str, float]:
    """`AP50` and each `AP50-<class>` in percent. A class with no boxes stays out of both."""
    per_class = {
        f"AP50-{name}": 100 * average_precision(matches.correct[matches.classes == index], objects)
        for index, name in enumerate(matches.names)
        if (objects := int(matches.objects[:, index].sum()))
    }
    return {"AP50": float(np.mean(list(per_class.values())))} | per_class if per_class else {}


def score_detections(dataset: Dataset, detections: Mapping[Any, Detections]) -> dict[str, float]:
    return score_matches(match_detections(dataset, detections))
