"""Whether a detector's anchors and image size can see a dataset's boxes."""

import logging

import numpy as np
import torch
from detectron2.config import CfgNode

from class_dist.data.dataset import Dataset
from class_dist.data.views import fitting_scale

logger = logging.getLogger(__name__)

ENOUGH = 0.85  # The share of boxes that should be seen.
_MIN_IOU = 0.35  # With an anchor on the same centre. Below it, the RPN must regress too far.


def sizes_at_test_scale(cfg: CfgNode, dataset: Dataset) -> np.ndarray:
    """(objects, 2): widths and heights as the network gets them."""
    view = (cfg.INPUT.MIN_SIZE_TEST, cfg.INPUT.MAX_SIZE_TEST)
    scales = np.array([fitting_scale(w, h, *view) for w, h in dataset.image_sizes().tolist()])
    sizes, images = dataset.object_sizes()
    return sizes * scales[images, None]


def share_seen(cfg: CfgNode, sizes: np.ndarray, stride: int) -> float:
    """The share of `sizes` that are near an anchor's shape and no smaller than a feature cell."""
    anchors = cfg.MODEL.ANCHOR_GENERATOR
    best = np.zeros(len(sizes))
    for side in np.unique(np.concatenate(anchors.SIZES)):
        for aspect in np.unique(np.concatenate(anchors.ASPECT_RATIOS)):
            overlap = np.minimum(sizes, side * aspect ** np.array([-0.5, 0.5])).prod(axis=1)
            best = np.maximum(best, overlap / (sizes.prod(axis=1) + side**2 - overlap))
    return float(((best >= _MIN_IOU) & (sizes.prod(axis=1) >= stride**2)).mean())


def fit_anchors(cfg: CfgNode, sizes: np.ndarray) -> None:
    """Spread as many anchors as `cfg` has over the range of `sizes`."""
    anchors, levels = cfg.MODEL.ANCHOR_GENERATOR, len(cfg.MODEL.ANCHOR_GENERATOR.SIZES)
    low, high = np.percentile(np.sqrt(sizes.prod(axis=1)), [3, 97])
    sides = np.geomspace(low, high, levels * len(anchors.SIZES[0]))
    anchors.SIZES = sides.round(1).reshape(levels, -1).tolist()
    aspects = np.percentile(sizes[:, 1] / sizes[:, 0], [8, 50, 92])
    anchors.ASPECT_RATIOS = [aspects.round(3).clip(0.01).tolist()]


def report_blind_spots(cfg: CfgNode, model: torch.nn.Module, source: Dataset) -> None:
    sizes = sizes_at_test_scale(cfg, source)
    stride = min(model.proposal_generator.anchor_generator.strides)
    if (seen := share_seen(cfg, sizes, stride)) < ENOUGH:
        logger.warning(
            "%.0f %% of the source's boxes fit no anchor, or are under the stride of %d pixels. "
            "At the test size, most are %.0f to %.0f pixels across, and the anchors are %s. Change "
            "MODEL.ANCHOR_GENERATOR or the INPUT sizes; `class-dist adapt` chooses both.",
            100 * (1 - seen),
            stride,
            *np.percentile(np.sqrt(sizes.prod(axis=1)), [5, 95]),
            cfg.MODEL.ANCHOR_GENERATOR.SIZES,
        )
