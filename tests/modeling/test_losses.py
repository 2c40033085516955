import math

import pytest
import torch

from class_dist.modeling.losses import promoted, soft_label_loss


def test_soft_loss_by_hand():
    # Teacher odds of 1:3 become 1:9 at temperature 0.5. The student says 1/5 and 4/5.
    student, teacher = torch.tensor([[1.0, 4.0]]).log(), torch.tensor([[1.0, 3.0]]).log()
    expected = -(0.1 * math.log(0.2) + 0.9 * math.log(0.8)) / 8
    assert soft_label_loss(student, teacher, 0.5, rois=8).item() == pytest.approx(expected)


def test_soft_loss_without_proposals_is_zero():
    assert soft_label_loss(torch.empty(0, 3), torch.empty(0, 3), 0.5, rois=8).item() == 0


def test_promotion_needs_both_means_over_a_labels_proposals():
    label = torch.tensor([0, 0, 1, 1, 5, 0])
    scores = torch.tensor([0.95, 0.7, 0.9, 0.9, 0.79, 0.9])  # Means .85, .9, .79
    ious = torch.tensor([0.9, 0.9, 0.9, 0.6, 0.99, 0.7])  # Means .83, .75, .99
    expected = [True, True, False, False, False, True]
    assert promoted(label, scores, ious, 0.8, 0.8).tolist() == expected
