"""ROI heads that make pseudo-labels as a teacher, and learn them as a student."""

from collections.abc import Callable
from typing import Any

import torch
from detectron2.config import CfgNode, configurable
from detectron2.layers import ROIAlign, ShapeSpec
from detectron2.modeling import ROI_HEADS_REGISTRY, ROIHeads, StandardROIHeads
from detectron2.modeling.roi_heads import Res5ROIHeads
from detectron2.structures import Boxes, ImageList, Instances, pairwise_iou
from detectron2.utils.events import get_event_storage

from class_dist.modeling.labels import HARD, SOFT, on_regions, rescale, split_ignored
from class_dist.modeling.losses import focal_loss, promoted, soft_label_loss
from class_dist.modeling.pooling import SummedROIAlign
from class_dist.pseudo_labels.thresholds import Thresholds

Features = dict[str, torch.Tensor]
# Per image, from proposals to the same with the teacher's `teacher_logits` and `teacher_boxes`.
Consult = Callable[[list[Instances]], list[Instances]]


class PseudoLabelHeads(ROIHeads):
    """What the two registered heads share. They have the weights of Detectron2's own."""

    @configurable
    def __init__(
        self,
        *,
        temperature: float,
        promote_score: float,
        promote_iou: float,
        focal: bool = False,
        cpu_kernels: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.temperature, self.focal = temperature, focal
        self.promote_score, self.promote_iou = promote_score, promote_iou
        for name, layer in list(self.named_modules()):
            if cpu_kernels and isinstance(layer, ROIAlign) and layer.aligned:
                shape = layer.output_size, layer.spatial_scale, layer.sampling_ratio
                self.set_submodule(name, SummedROIAlign(*shape))

    @classmethod
    def from_config(cls, cfg: CfgNode, input_shape: dict[str, ShapeSpec]) -> dict[str, Any]:
        return super().from_config(cfg, input_shape) | {
            "temperature": cfg.CLASS_DIST.TEMPERATURE,
            "promote_score": cfg.CLASS_DIST.PROMOTE_SCORE,
            "promote_iou": cfg.CLASS_DIST.PROMOTE_IOU,
            "focal": cfg.MODEL.ROI_HEADS.LOSS == "FocalLoss",
            "cpu_kernels": cfg.CLASS_DIST.CPU_KERNELS,
        }

    def pool(self, maps: list[torch.Tensor], boxes: list[Boxes]) -> torch.Tensor:
        raise NotImplementedError

    def box_features(self, pooled: torch.Tensor) -> torch.Tensor:
        raise NotImplementedError

    def predict(self, features: Features, boxes: list[Boxes]) -> tuple[torch.Tensor, torch.Tensor]:
        """Class logits and box deltas for every box of every image."""
        maps = [features[name] for name in self.in_features]
        pooled = self.pool([level.float() for level in maps], boxes)
        with torch.autocast(pooled.device.type, torch.bfloat16, maps[0].dtype == torch.bfloat16):
            hidden = self.box_features(pooled)
        return self.box_predictor(hidden.float())  # In bfloat16, scores would tie at thresholds.

    @staticmethod
    def apply_thresholds(
        detections: Instances, thresholds: Thresholds, size: tuple[int, int]
    ) -> Instances:
        """The detections that pass, as labels on a view of (height, width) `size`."""
        scores, classes = detections.scores, detections.pred_classes
        reliable = scores >= scores.new_tensor(thresholds.reliable)[classes]
        labels = Instances(
            size,
            gt_boxes=rescale(detections.pred_boxes, detections.image_size, size),
            gt_classes=classes,
            gt_kinds=torch.where(reliable, HARD, SOFT),
        )
        kept = scores >= scores.new_tensor(thresholds.keep)[classes]
        return labels[kept & labels.gt_boxes.nonempty()]

    def judge(
        self, features: Features, sizes: list[tuple[int, int]], proposals: list[Instances]
    ) -> list[Instances]:
        """As the teacher, on views of `sizes`: answer for proposals made on other views."""
        boxes = [
            rescale(p.proposal_boxes, p.image_size, size)
            for p, size in zip(proposals, sizes, strict=True)
        ]
        logits, deltas = self.predict(features, boxes)
        # Deltas are relative to their box, so they hold on the proposal's own view too.
        regressed = self.box_predictor.predict_boxes_for_gt_classes((logits, deltas), proposals)
        per_image = zip(proposals, logits.split([len(b) for b in boxes]), regressed, strict=True)
        for image, image_logits, image_boxes in per_image:
            image.teacher_logits, image.teacher_boxes = image_logits, Boxes(image_boxes)
            image.teacher_boxes.clip(image.image_size)
        return proposals

    def forward(
        self,
        images: ImageList,
        features: Features,
        proposals: list[Instances],
        targets: list[Instances] | None = None,
        consult: Consult | None = None,
    ) -> tuple[list[Instances], dict[str, torch.Tensor]]:
        if not self.training:
            predictions = self.predict(features, [p.proposal_boxes for p in proposals])
            return self.box_predictor.inference(predictions, proposals)[0], {}
        assert targets is not None
        proposals = self.label_and_sample_proposals(proposals, targets)
        logits, deltas = self.predict(features, [p.proposal_boxes for p in proposals])
        losses = {}
        if consult is not None:
            teacher_logits = self._promote(proposals, consult)
            soft = torch.cat([p.gt_kinds for p in proposals]) == SOFT
            rois = len(proposals) * self.batch_size_per_image
            losses["loss_soft"] = soft_label_loss(
                logits[soft], teacher_logits, self.temperature, rois
            )
            logits, deltas = logits[~soft], deltas[~soft]
            proposals = [p[p.gt_kinds == HARD] for p in proposals]
        if self.focal:
            losses["loss_cls"] = focal_loss(logits, torch.cat([p.gt_classes for p in proposals]))
        return proposals, self.box_predictor.losses((logits, deltas), proposals) | losses

    def _promote(self, proposals: list[Instances], consult: Consult) -> torch.Tensor:
        """Make HARD what the teacher agrees on, and return its logits for what stays SOFT."""
        logits, promotions = [], 0
        answers = consult([p[p.gt_kinds == SOFT] for p in proposals])
        for image, soft in zip(proposals, answers, strict=True):
            scores = soft.teacher_logits.softmax(dim=1).gather(1, soft.gt_classes[:, None])[:, 0]
            ious = pairwise_iou(soft.teacher_boxes, soft.gt_boxes).diagonal()
            agreed = promoted(soft.gt_index, scores, ious, self.promote_score, self.promote_iou)
            image.gt_kinds[image.gt_kinds == SOFT] = torch.where(agreed, HARD, SOFT)
            logits.append(soft.teacher_logits[~agreed])
            promotions += len(soft.gt_index[agreed].unique())
        get_event_storage().put_scalar("pseudo/promoted_per_image", promotions / len(proposals))
        return torch.cat(logits)

    @torch.no_grad()
    def label_and_sample_proposals(
        self, proposals: list[Instances], targets: list[Instances]
    ) -> list[Instances]:
        return [self._sample(p.proposal_boxes, t) for p, t in zip(proposals, targets, strict=True)]

    def _sample(self, boxes: Boxes, labels: Instances) -> Instances:
        """One image's ROIs: those on hard labels, then on soft ones, then background."""
        objects, ignored = split_ignored(labels)
        if self.proposal_append_gt:
            boxes = Boxes.cat([boxes, objects.gt_boxes])
        match, state = self.proposal_matcher(pairwise_iou(objects.gt_boxes, boxes))
        rois = Instances(labels.image_size, proposal_boxes=boxes, gt_index=match)
        rois.gt_boxes = objects.gt_boxes[match] if len(objects) else boxes
        rois.gt_classes = torch.full_like(match, self.num_classes)
        rois.gt_kinds = torch.full_like(match, HARD)
        positive = state == 1
        rois.gt_classes[positive] = objects.gt_classes[match[positive]]
        rois.gt_kinds[positive] = objects.gt_kinds[match[positive]]
        background = (state == 0) & ~on_regions(boxes, ignored, self.proposal_matcher.thresholds[1])

        quota = int(self.batch_size_per_image * self.positive_fraction)
        hard = _draw(positive & (rois.gt_kinds == HARD), quota)
        soft = _draw(rois.gt_kinds == SOFT, quota - len(hard))
        rest = _draw(background, self.batch_size_per_image - len(hard) - len(soft))
        return rois[torch.cat([hard, soft, rest])]


def _draw(mask: torch.Tensor, most: int) -> torch.Tensor:
    indices = mask.nonzero()[:, 0]
    return indices[torch.randperm(len(indices), device=mask.device)[:most]]


@ROI_HEADS_REGISTRY.register()
class ClassDistROIHeads(PseudoLabelHeads, StandardROIHeads):
    def pool(self, maps: list[torch.Tensor], boxes: list[Boxes]) -> torch.Tensor:
        return self.box_pooler(maps, boxes)

    def box_features(self, pooled: torch.Tensor) -> torch.Tensor:
        return self.box_head(pooled)


@ROI_HEADS_REGISTRY.register()
class ClassDistRes5ROIHeads(PseudoLabelHeads, Res5ROIHeads):
    def pool(self, maps: list[torch.Tensor], boxes: list[Boxes]) -> torch.Tensor:
        return self.pooler(maps, boxes)

    def box_features(self, pooled: torch.Tensor) -> torch.Tensor:
        return self.res5(pooled).mean(dim=[2, 3])
