import math

import pytest
import torch
from detectron2.layers import ShapeSpec
from detectron2.modeling import build_roi_heads
from detectron2.modeling.proposal_generator import build_proposal_generator
from detectron2.structures import Boxes, Instances
from detectron2.utils.events import EventStorage

from class_dist.modeling.labels import HARD, IGNORED, SOFT
from class_dist.pseudo_labels.thresholds import Thresholds
from class_dist.settings import CONFIGS, load_config

SIZE = (100, 200)
SHAPES = {"p3": ShapeSpec(channels=4, stride=8), "p4": ShapeSpec(channels=4, stride=16)}
A, B, C = [0, 0, 40, 40], [60, 0, 100, 40], [120, 0, 160, 40]


@pytest.fixture(autouse=True)
def events():
    torch.manual_seed(0)
    with EventStorage():
        yield


def config(*overrides):
    fixed = ["MODEL.ROI_HEADS.NUM_CLASSES", 2, "MODEL.ROI_HEADS.BATCH_SIZE_PER_IMAGE", 16]
    return load_config(CONFIGS / "base_resnet18.yaml", [*fixed, *overrides])


def heads(odds=(1, 1, 1), *overrides):
    """Heads that give every box the class `odds`, and leave it where it is."""
    built = build_roi_heads(config(*overrides), SHAPES)
    for parameter in built.box_predictor.parameters():
        parameter.data.zero_()
    built.box_predictor.cls_score.bias.data = torch.tensor(odds).float().log()
    return built


def features():
    return {"p3": torch.rand(1, 4, 13, 25), "p4": torch.rand(1, 4, 7, 13)}


def labels(boxes, classes, kinds):
    classes, kinds = torch.tensor(classes).long(), torch.tensor(kinds).long()
    return Instances(SIZE, gt_boxes=Boxes(torch.tensor(boxes)), gt_classes=classes, gt_kinds=kinds)


def proposals(boxes):
    return [Instances(SIZE, proposal_boxes=Boxes(torch.tensor(boxes)))]


def losses(teacher_odds, boxes, targets):
    teacher = heads(teacher_odds).eval()

    def consult(asked):
        with torch.no_grad():
            return teacher.judge(features(), [(50, 100)], asked)

    _, found = heads((5, 3, 2))(None, features(), proposals(boxes), [targets], consult)
    return {name: loss.item() for name, loss in found.items()}


def test_losses_by_hand():
    # ROIs: A and a copy moved by a tenth (hard), B and one like it (soft), C (background).
    targets = labels([A, B], [0, 1], [HARD, SOFT])
    found = losses((1, 2, 1), [[4, 0, 44, 40], [64, 0, 104, 40], C], targets)
    sharpened = [1 / 6, 4 / 6, 1 / 6]
    soft = -sum(p * math.log(q) for p, q in zip(sharpened, [0.5, 0.3, 0.2], strict=True))
    assert found == pytest.approx(
        {
            "loss_cls": -(2 * math.log(0.5) + math.log(0.2)) / 3,
            "loss_box_reg": 10 * 0.1 / 3,  # Detectron2 weighs a shift by 10.
            "loss_soft": 2 * soft / 16,
        }
    )


def test_a_label_that_the_teacher_agrees_on_gets_the_hard_losses():
    found = losses((1, 18, 1), [[64, 0, 104, 40], C], labels([B], [1], [SOFT]))
    hard = -(2 * math.log(0.3) + math.log(0.2)) / 3
    assert found == pytest.approx({"loss_cls": hard, "loss_box_reg": 1 / 3, "loss_soft": 0})


def test_a_sure_teacher_with_loose_boxes_does_not_promote():
    found = losses((1, 18, 1), [[72, 0, 112, 40], C], labels([B], [1], [SOFT]))  # IoUs .54 and 1
    assert found["loss_soft"] > 0 and found["loss_box_reg"] == 0


def test_an_image_without_pseudo_labels_is_background():
    found = losses((1, 1, 1), [A, B], labels([], [], []))
    assert found == pytest.approx({"loss_cls": -math.log(0.2), "loss_box_reg": 0, "loss_soft": 0})


def test_soft_proposals_fill_what_hard_ones_leave_and_are_never_background():
    targets = labels([A, B], [0, 1], [HARD, SOFT])
    (rois,) = heads().label_and_sample_proposals(proposals([A] * 2 + [B] * 30 + [C] * 5), [targets])
    assert rois.gt_classes.tolist() == [0, 0, 0, 1] + [2] * 5  # The positive quota is 4.
    assert rois.gt_kinds.tolist() == [HARD] * 3 + [SOFT] + [HARD] * 5


def test_proposals_on_a_crowd_are_not_sampled():
    crowd = labels([[50, 0, 110, 100]], [0], [IGNORED])
    (rois,) = heads().label_and_sample_proposals(proposals([A, B, C]), [crowd])
    assert sorted(rois.proposal_boxes.tensor.tolist()) == [A, C]


def test_anchors_on_a_crowd_are_not_background_and_soft_labels_are_objects():
    rpn = build_proposal_generator(config(), SHAPES)
    anchors = Boxes(torch.tensor([A, B, C, [65, 5, 75, 15]]))
    (states,), _ = rpn.label_and_sample_anchors(
        [anchors], [labels([A, B], [0, 0], [SOFT, IGNORED])]
    )
    assert states.tolist() == [1, -1, 0, -1]


def test_thresholds_are_per_class_and_labels_land_on_the_other_view():
    detections = Instances(
        SIZE,
        pred_boxes=Boxes(torch.tensor([A, B, C, A])),
        scores=torch.tensor([0.9, 0.5, 0.5, 0.3]),
        pred_classes=torch.tensor([0, 0, 1, 1]),
    )
    thresholds = Thresholds([0.6, 0.5], [0.8, math.inf], 2, [1, 1], 0.7)
    kept = heads().apply_thresholds(detections, thresholds, (50, 300))
    assert kept.gt_boxes.tensor.tolist() == [[0, 0, 60, 20], [180, 0, 240, 20]]
    assert (kept.gt_classes.tolist(), kept.gt_kinds.tolist()) == ([0, 1], [HARD, SOFT])


def test_the_teacher_looks_at_the_same_place_on_its_own_view(monkeypatch):
    teacher, seen = heads().eval(), []
    teacher.box_pooler.register_forward_pre_hook(lambda _, inputs: seen.extend(inputs[1]))
    asked = proposals([B])
    asked[0].gt_classes = torch.tensor([0])
    with torch.no_grad():
        teacher.judge(features(), [(50, 50)], asked)
    assert seen[0].tensor.tolist() == [[15, 0, 25, 20]]
