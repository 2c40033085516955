"""How good a detector is on images without labels, from its detections on two views of them."""

from collections.abc import Sequence

import numpy as np

from class_dist.evaluation.average_precision import Detections, average_precision, match

Pairs = Sequence[tuple[Detections, Detections]]


def noise(images: int) -> float:
    """How far the scores of two equally good detectors lie apart, roughly: 2 with 150 images."""
    return 25 / images**0.5


def stability(pairs: Pairs, expected: np.ndarray) -> float:
    """The mAP50 of the second view, if the first one's best detections were the truth.

    Each class has its `expected` number of objects per image. Those that the detector does not
    fill count as missed, so a detector that finds nothing scores 0.
    """
    quotas = np.maximum(1, np.rint(expected * len(pairs))).astype(int)
    scores, classes = (np.concatenate([first[part] for first, _ in pairs]) for part in (1, 2))
    ranked = (np.sort(scores[classes == index])[-quota:] for index, quota in enumerate(quotas))
    cuts = np.array([best.min(initial=np.inf) for best in ranked])
    outcomes = []
    for first, second in pairs:
        rows = first.over(cuts[first.classes]).rows()
        truth = [{"bbox": box, "category_id": index, "iscrowd": 0} for box, _, index in rows]
        outcomes.append(match(second, truth))
    scores, classes = (np.concatenate([second[part] for _, second in pairs]) for part in (1, 2))
    order = np.argsort(-scores, kind="stable")
    correct, classes = np.concatenate(outcomes)[order] == 1, classes[order]
    areas = [average_precision(correct[classes == i], quota) for i, quota in enumerate(quotas)]
    return 100 * float(np.minimum(areas, 1)[expected > 0].mean())
