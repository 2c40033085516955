"""How good pseudo-labels were. It takes the target's labels, so it serves diagnosis only."""

from collections.abc import Mapping

import numpy as np

from class_dist.data.dataset import Record, objects
from class_dist.evaluation.average_precision import match
from class_dist.pseudo_labels.snapshots import Snapshot
from class_dist.pseudo_labels.thresholds import RankedScores

_FLOOR = 0.05


class JudgedSnapshot:
    """The detections of `snapshot` on the images that `truth` has, by file."""

    def __init__(self, snapshot: Snapshot, truth: Mapping[str, Record]) -> None:
        pairs = [(found, truth[f]) for f, found in snapshot.detections.items() if f in truth]
        self.snapshot, self.images = snapshot, len(pairs)
        self.objects = sum(len(objects(record)) for _, record in pairs)
        parts = [(d.scores, d.classes, match(d, record["annotations"])) for d, record in pairs]
        empty = np.empty(0), np.empty(0, int), np.empty(0, int)
        self.scores, self.classes, self.outcome = map(
            np.concatenate, zip(empty, *parts, strict=True)
        )

    def quality(self, thresholds: np.ndarray) -> dict[str, float]:
        """Of the labels that per-class `thresholds` keep. Empty if they keep none."""
        kept = self.outcome[self.scores >= thresholds[self.classes]]
        right, labels = int((kept == 1).sum()), int((kept >= 0).sum())
        if not labels or not self.objects:
            return {}
        f1 = 2 * right / (labels + self.objects)
        return {"precision": right / labels, "recall": right / self.objects, "F1": f1}

    def f1_by_mean_score(self, ratio: np.ndarray) -> dict[float, float]:
        """As the objects per image rise to three times the truth, shared out by `ratio`."""
        per_class = [self.scores[self.classes == index] for index in range(len(ratio))]
        ranked, curve = RankedScores(per_class, self.images, _FLOOR), {}
        for count in np.linspace(0.05, 3, 60) * self.objects / max(self.images, 1):
            thresholds = ranked.thresholds(ratio, count, reliable_fraction=1)
            if quality := self.quality(np.array(thresholds.keep)):
                curve[thresholds.mean_score] = quality["F1"]
        return curve
