"""An RPN that leaves crowd and difficult boxes out of its background."""

import torch
from detectron2.modeling import PROPOSAL_GENERATOR_REGISTRY
from detectron2.modeling.proposal_generator import RPN
from detectron2.structures import Boxes, Instances, pairwise_iou

from class_dist.modeling.labels import on_regions, split_ignored


@PROPOSAL_GENERATOR_REGISTRY.register()
class ClassDistRPN(RPN):
    """Detectron2's RPN, with the same weights. Hard and soft labels are both objects to it."""

    @torch.no_grad()
    def label_and_sample_anchors(
        self, anchors: list[Boxes], gt_instances: list[Instances]
    ) -> tuple[list[torch.Tensor], list[torch.Tensor]]:
        every_anchor = Boxes.cat(anchors)
        labelled = [self._label_image(every_anchor, labels) for labels in gt_instances]
        return [states for states, _ in labelled], [boxes for _, boxes in labelled]

    def _label_image(self, anchors: Boxes, labels: Instances) -> tuple[torch.Tensor, torch.Tensor]:
        """Each anchor's state (1 object, 0 background, -1 unused) and the box it regresses to."""
        objects, ignored = split_ignored(labels)
        overlaps = pairwise_iou(objects.gt_boxes, anchors)
        matches, states = self.anchor_matcher(overlaps)
        background_iou = self.anchor_matcher.thresholds[1]
        states[(states == 0) & on_regions(anchors, ignored, background_iou)] = -1
        if self.anchor_boundary_thresh >= 0:
            states[~anchors.inside_box(labels.image_size, self.anchor_boundary_thresh)] = -1
        boxes = objects.gt_boxes.tensor[matches] if len(objects) else anchors.tensor
        return self._subsample_labels(states), boxes
