"""The baseline of step.py: Adaptive Teacher's schedule of passes, on stock Detectron2 modules."""

import copy

import torch
from detectron2.config import CfgNode
from detectron2.modeling import build_model
from detectron2.solver import build_optimizer
from detectron2.structures import Instances

from class_dist.data.dataset import Record
from class_dist.modeling.discriminator import SOURCE, TARGET, Discriminator


class StockAdaptiveTeacher:
    def __init__(self, cfg: CfgNode) -> None:
        self.cfg = cfg = cfg.clone()
        cfg.MODEL.META_ARCHITECTURE, cfg.MODEL.PROPOSAL_GENERATOR.NAME = "GeneralizedRCNN", "RPN"
        cfg.MODEL.ROI_HEADS.NAME, cfg.MODEL.ROI_HEADS.SCORE_THRESH_TEST = "StandardROIHeads", 0.05
        self.student, self.feature = build_model(cfg), cfg.SEMISUPNET.DIS_TYPE
        channels = self.student.backbone.output_shape()[self.feature].channels
        self.student.discriminator = Discriminator(channels).to(self.student.device)
        self.optimizer = build_optimizer(cfg, self.student)
        self.teacher = copy.deepcopy(self.student).eval()
        rpn = self.teacher.proposal_generator  # It labels with training's number of proposals.
        rpn.pre_nms_topk[False], rpn.post_nms_topk[False] = (
            rpn.pre_nms_topk[True],
            rpn.post_nms_topk[True],
        )

    def step(self, source: list[Record], target: list[Record]) -> None:
        """Each sample has a strong `image`, and a `weak_image`."""
        own, student = self.cfg.SEMISUPNET, self.student
        learnt, keep = student.state_dict(), own.EMA_KEEP_RATE
        self.teacher.load_state_dict(
            {k: keep * v + (1 - keep) * learnt[k] for k, v in self.teacher.state_dict().items()}
        )
        weak_source = [{"image": s["weak_image"], "instances": s["weak_instances"]} for s in source]
        weak_target = [{"image": sample["weak_image"]} for sample in target]
        with torch.no_grad():
            found = self.teacher.inference(weak_target, do_postprocess=False)
        sure = [each[each.scores > own.BBOX_THRESHOLD] for each in found]
        labels = [
            Instances(s.image_size, gt_boxes=s.pred_boxes, gt_classes=s.pred_classes) for s in sure
        ]
        labelled = [
            {"image": s["image"], "instances": i} for s, i in zip(target, labels, strict=True)
        ]

        total = sum(student(source + weak_source).values())
        for name, loss in student(labelled).items():
            total = total + loss * (own.UNSUP_LOSS_WEIGHT if name.endswith("cls") else 0)
        for batch, domain in ((weak_source, SOURCE), (weak_target, TARGET)):
            features = student.backbone(student.preprocess_image(batch).tensor)[self.feature]
            total = total + own.DIS_LOSS_WEIGHT * sum(
                student.discriminator(features, domain).values()
            )
        self.optimizer.zero_grad()
        total.backward()
        self.optimizer.step()
