"""What a training box may teach.

Training `Instances` carry `gt_boxes`, `gt_classes` and `gt_kinds`, which holds these values.
"""

import torch
from detectron2.structures import Boxes, Instances
from detectron2.structures.boxes import pairwise_intersection

HARD = 0  # A true or reliable label: the class loss and the box loss.
SOFT = 1  # An unreliable pseudo-label: only the teacher's class distribution.
IGNORED = 2  # A crowd or difficult box: neither object nor background.


def split_ignored(labels: Instances) -> tuple[Instances, Boxes]:
    """The objects among `labels`, and the ignored regions."""
    if not labels.has("gt_kinds"):  # From one of Detectron2's own mappers.
        kinds = torch.full_like(labels.gt_classes, HARD)
        labels = Instances(labels.image_size, **labels.get_fields(), gt_kinds=kinds)
    ignored = labels.gt_kinds == IGNORED
    return labels[~ignored], labels.gt_boxes[ignored]


def on_regions(boxes: Boxes, regions: Boxes, background_iou: float) -> torch.Tensor:
    """Mask of the `boxes` that lie half inside a region, or match it too well to be background."""
    overlap, areas = pairwise_intersection(regions, boxes), boxes.area()
    union = regions.area()[:, None] + areas - overlap
    near = (overlap >= 0.5 * areas) | (overlap >= background_iou * union)
    return (near & (overlap > 0)).any(dim=0)


def rescale(boxes: Boxes, from_size: tuple[int, int], to_size: tuple[int, int]) -> Boxes:
    """Carry boxes between two views of an image that differ in (height, width) alone."""
    moved = boxes.clone()
    moved.scale(to_size[1] / from_size[1], to_size[0] / from_size[0])
    return moved
