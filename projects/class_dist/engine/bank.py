"""The teacher's latest detections on the target, which set thresholds with no pass of their own."""

from collections import deque
from typing import Any, NamedTuple

import numpy as np
import torch
from detectron2.structures import Instances
from detectron2.utils import comm

from class_dist.data.dataset import Record
from class_dist.evaluation.average_precision import Detections
from class_dist.modeling.labels import rescale
from class_dist.pseudo_labels.thresholds import RankedScores


class Seen(NamedTuple):
    file_name: str
    rows: np.ndarray  # (detections, 6): corners in the file's own pixels, score and class.


class Bank:
    """Holds the last `size` images. Every process adds its own, and all `pool` together."""

    def __init__(self, size: int, floor: float) -> None:
        self.floor = floor
        self.seen: deque[Seen] = deque(maxlen=size)
        self._pending: deque[tuple[int, Record, Instances]] = deque(maxlen=size)

    def add(self, iteration: int, sample: Record, detections: Instances) -> None:
        """`detections` are on a view of `sample`. They stay on their device until `pool`."""
        origin = {key: sample.get(key) for key in ("file_name", "height", "width", "flip")}
        self._pending.append((iteration, origin, detections))

    def pool(self) -> None:
        own = [(iteration, self._upright(*found)) for iteration, *found in self._pending]
        self._pending.clear()
        pooled = [entry for share in comm.all_gather(own) for entry in share]
        # By iteration, so that the order does not depend on when the pooling happens.
        self.seen.extend(seen for _, seen in sorted(pooled, key=lambda entry: entry[0]))

    def _upright(self, origin: Any, found: Any) -> Seen:
        height, width = origin["height"], origin["width"]
        boxes = rescale(found.pred_boxes, found.image_size, (height, width)).tensor
        rows = torch.column_stack([boxes, found.scores, found.pred_classes]).cpu().numpy()
        if origin["flip"] == "horizontal":
            rows[:, [0, 2]] = width - rows[:, [2, 0]]
        elif origin["flip"] == "vertical":
            rows[:, [1, 3]] = height - rows[:, [3, 1]]
        return Seen(origin["file_name"], rows[rows[:, 4] >= self.floor])

    def _rows(self) -> np.ndarray:
        return np.concatenate([np.empty((0, 6), np.float32), *(seen.rows for seen in self.seen)])

    def ranked(self, classes: int) -> RankedScores:
        return RankedScores.of([Detections.of_rows(s.rows) for s in self.seen], classes, self.floor)

    def state_dict(self) -> dict[str, Any]:
        return {
            "files": [seen.file_name for seen in self.seen],
            "counts": [len(seen.rows) for seen in self.seen],
            "rows": torch.from_numpy(self._rows()),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        rows = (part.numpy() for part in state["rows"].split(state["counts"]))
        self.seen.extend(map(Seen, state["files"], rows))
