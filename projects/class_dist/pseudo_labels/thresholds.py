"""Per-class score thresholds from a class ratio and a number of objects per image."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from class_dist.evaluation.average_precision import Detections


@dataclass(frozen=True)
class Thresholds:
    """Per class, the lowest score that makes a detection a label; infinite if none does."""

    keep: list[float]
    reliable: list[float]
    objects_per_image: float
    labels: list[int]  # How many of the scored detections each class keeps.
    mean_score: float  # Of those; 0 without any.
    fixed: bool = False  # One threshold for all, with every label reliable.

    @property
    def active(self) -> bool:
        return self.fixed or any(self.labels)


class RankedScores:
    """The teacher's detection scores on `images` target images, best first within each class."""

    def __init__(self, scores: Sequence[np.ndarray], images: int, floor: float) -> None:
        self.images, self.floor = images, floor
        self._ranked = [np.sort(np.asarray(s, dtype=np.float64))[::-1] for s in scores]
        self._sums = [np.concatenate([[0.0], ranked.cumsum()]) for ranked in self._ranked]
        self._usable = np.array([(ranked >= floor).sum() for ranked in self._ranked])

    @classmethod
    def of(cls, found: Sequence[Detections], classes: int, floor: float) -> "RankedScores":
        scores = np.concatenate([np.empty(0), *(each.scores for each in found)])
        labels = np.concatenate([np.empty(0), *(each.classes for each in found)])
        return cls([scores[labels == index] for index in range(classes)], len(found), floor)

    def _allowance(self, ratio: np.ndarray, objects_per_image: float) -> np.ndarray:
        return np.rint(ratio * objects_per_image * self.images).astype(np.int64)

    def _kept(self, allowance: np.ndarray) -> tuple[np.ndarray, float]:
        """The number of labels in each class, and their mean score."""
        labels = np.minimum(allowance, self._usable)
        total = sum(sums[count] for sums, count in zip(self._sums, labels, strict=True))
        return labels, float(total / max(labels.sum(), 1))

    def _scores_at(self, ranks: np.ndarray) -> list[float]:
        return [
            max(float(ranked[:rank][-1]), self.floor) if rank and len(ranked) else math.inf
            for ranked, rank in zip(self._ranked, ranks, strict=True)
        ]

    def search_objects_per_image(
        self, ratio: np.ndarray, tau: float, step: float, cap: float = math.inf
    ) -> float:
        """The paper's Algorithm 1: the count before the labels' mean score first falls below τ.

        The search also ends at `cap`, and once every detection above the floor is a label.
        """
        steps, found, labels = 0, 0.0, np.zeros_like(self._usable)
        while (labels < self._usable)[ratio > 0].any():
            steps += 1
            count = round(steps * step, 9)
            labels, mean_score = self._kept(self._allowance(ratio, count))
            if count > cap or (labels.any() and mean_score < tau):
                break
            if labels.any():
                found = count
        return found

    def at_fixed_threshold(self, threshold: float) -> Thresholds:
        labels, mean_score = self._kept(np.array([(r >= threshold).sum() for r in self._ranked]))
        levels, count = [threshold] * len(labels), float(labels.sum() / max(self.images, 1))
        return Thresholds(levels, levels, count, labels.tolist(), mean_score, fixed=True)

    def thresholds(
        self, ratio: np.ndarray, objects_per_image: float, reliable_fraction: float
    ) -> Thresholds:
        allowance = self._allowance(ratio, objects_per_image)
        labels, mean_score = self._kept(allowance)
        return Thresholds(
            keep=self._scores_at(allowance),
            # A share of the allowance that is filled. Of a larger one, it could reach the floor.
            reliable=self._scores_at(np.rint(reliable_fraction * labels).astype(np.int64)),
            objects_per_image=float(objects_per_image),
            labels=labels.tolist(),
            mean_score=mean_score,
        )
