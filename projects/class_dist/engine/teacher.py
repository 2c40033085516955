"""The Mean Teacher: an average of the student, which labels target images for it."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from detectron2.structures import Instances

from class_dist.data.dataset import Record
from class_dist.modeling.rcnn import ClassDistRCNN
from class_dist.modeling.roi_heads import Consult
from class_dist.pseudo_labels.thresholds import Thresholds


class Teacher:
    def __init__(self, student: ClassDistRCNN, mode: str = "eval") -> None:
        self.model = copy.deepcopy(student).eval().requires_grad_(False)
        self._mode = mode
        pairs = list(zip(self.model.parameters(), student.parameters(), strict=True))
        pairs = [(own, learnt) for own, learnt in pairs if learnt.requires_grad]
        for own, learnt in zip(self.model.modules(), student.modules(), strict=True):
            if getattr(learnt, "track_running_stats", False):  # Batch norm that is not frozen.
                pairs += [(own.running_mean, learnt.running_mean)]
                pairs += [(own.running_var, learnt.running_var)]
        self._own, self._students = (list(side) for side in zip(*pairs, strict=True))

    @torch.no_grad()
    def follow(self, keep_rate: float) -> None:
        """teacher ← α·teacher + (1−α)·student"""
        torch._foreach_lerp_(self._own, self._students, 1 - keep_rate)

    @contextmanager
    def _labelling(self) -> Iterator[None]:
        """In the "train" mode, with batch statistics and training's number of proposals."""
        training, rpn = self._mode == "train", self.model.proposal_generator
        limits = rpn.pre_nms_topk, rpn.post_nms_topk  # Each by whether the RPN is training.
        rpn.pre_nms_topk, rpn.post_nms_topk = ({False: limit[training]} for limit in limits)
        self.model.backbone.train(training)
        try:
            yield
        finally:
            rpn.pre_nms_topk, rpn.post_nms_topk = limits
            self.model.backbone.eval()

    @torch.no_grad()
    def label(
        self,
        batch: list[Record],
        thresholds: Thresholds,
        note: Callable[[Record, Instances], None] | None = None,
    ) -> tuple[list[Record], Consult | None]:
        """The strong views with pseudo-labels, and a way to ask about proposals on soft ones.

        One backbone pass over the weak views serves both. `note` gets each sample's detections.
        """
        with self._labelling():
            images, features = self.model.extract([{"image": s["weak_image"]} for s in batch])
            found = self.model.detect(images, features)
        heads, labelled = self.model.roi_heads, []
        for sample, detections in zip(batch, found, strict=True):
            labels = heads.apply_thresholds(detections, thresholds, sample["image"].shape[1:])
            labelled.append({"image": sample["image"], "instances": labels})
            if note:
                note(sample, detections)

        @torch.no_grad()
        def consult(proposals: list[Instances]) -> list[Instances]:
            return heads.judge(features, images.image_sizes, proposals)

        return labelled, None if thresholds.fixed else consult

    @torch.no_grad()
    def detect(self, batch: list[Record]) -> list[Instances]:
        return self.model.detect(*self.model.extract(batch))
