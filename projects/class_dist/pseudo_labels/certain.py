"""Labels from a labeller's detections: the sure ones as objects, and the doubtful ones ignored."""

import numpy as np

from class_dist.data.dataset import XYXY_ABS, Record
from class_dist.evaluation.average_precision import Detections, iou

_SAME_OBJECT = 0.5  # The IoU at which two classes' detections are taken for one object.


def annotations(found: Detections, keep: np.ndarray, doubt: float) -> list[Record]:
    """Objects from each class's `keep` score; below it, regions to ignore from `doubt`."""
    found = found.over(np.minimum(keep[found.classes], doubt))
    sure = found.scores >= keep[found.classes]
    same = iou(found.boxes, found.boxes) > _SAME_OBJECT
    # A car that might be a truck is one label, and a doubt on a sure box adds nothing.
    beats = sure[:, None] & (~sure | (found.scores[:, None] > found.scores))
    kept = ~(same & beats).any(axis=0)
    return [
        {"bbox": box, "bbox_mode": XYXY_ABS, "category_id": index, "iscrowd": int(not certain)}
        for (box, _, index), certain, stays in zip(found.rows(), sure, kept, strict=True)
        if stays
    ]
