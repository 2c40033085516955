"""The mathematics of the losses that Detectron2 lacks."""

import torch
from torch.nn import functional as F


def focal_loss(logits: torch.Tensor, classes: torch.Tensor, gamma: float = 1.5) -> torch.Tensor:
    """The mean softmax cross-entropy, with each proposal weighted by (1 − p)^γ."""
    surprise = F.cross_entropy(logits, classes, reduction="none")
    return (surprise * (-torch.expm1(-surprise)) ** gamma).sum() / max(len(classes), 1)


def soft_label_loss(
    student_logits: torch.Tensor, teacher_logits: torch.Tensor, temperature: float, rois: int
) -> torch.Tensor:
    """Cross-entropy against the sharpened teacher, summed and divided by `rois`.

    Both logits are (proposals, classes + 1), background included.
    """
    target = (teacher_logits / temperature).softmax(dim=1)
    return F.cross_entropy(student_logits, target, reduction="sum") / rois


def promoted(
    label: torch.Tensor, scores: torch.Tensor, ious: torch.Tensor, min_score: float, min_iou: float
) -> torch.Tensor:
    """Mask of the proposals whose label the teacher agrees on, over all that label's proposals.

    Each argument is (proposals,): the index of the unreliable label that a proposal lies on, the
    teacher's score for that label's class, and the IoU of the teacher's regressed box with it.
    """
    siblings = (label[:, None] == label[None, :]).float()
    mean = siblings / siblings.sum(dim=1, keepdim=True)
    return (mean @ scores >= min_score) & (mean @ ious >= min_iou)
