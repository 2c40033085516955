"""The Mean Teacher: an average of the student, which labels target images for it."""

import copy
from collections.abc import Iterable

import numpy as np
import torch
from detectron2.structures import Instances
from detectron2.utils import comm

from class_dist.data.dataset import Record
from class_dist.modeling.rcnn import ClassDistRCNN
from class_dist.modeling.roi_heads import Consult
from class_dist.pseudo_labels.thresholds import RankedScores, Thresholds


class Teacher:
    def __init__(self, student: ClassDistRCNN) -> None:
        self.model = copy.deepcopy(student).eval().requires_grad_(False)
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

    @torch.no_grad()
    def label(self, batch: list[Record], thresholds: Thresholds) -> tuple[list[Record], Consult]:
        """The strong views with pseudo-labels, and a way to ask about proposals on them.

        One backbone pass over the weak views serves both.
        """
        images, features = self.model.extract([{"image": s["weak_image"]} for s in batch])
        heads, labelled = self.model.roi_heads, []
        for sample, detections in zip(batch, self.model.detect(images, features), strict=True):
            labels = heads.apply_thresholds(detections, thresholds, sample["image"].shape[1:])
            labelled.append({"image": sample["image"], "instances": labels})

        @torch.no_grad()
        def consult(proposals: list[Instances]) -> list[Instances]:
            return heads.judge(features, images.image_sizes, proposals)

        return labelled, consult

    @torch.no_grad()
    def rank_scores(self, batches: Iterable[list[Record]], floor: float) -> RankedScores:
        """Detect on `batches`, and pool the scores of every process."""
        found = []
        for batch in batches:
            for detections in self.model.detect(*self.model.extract(batch)):
                pairs = torch.stack([detections.scores, detections.pred_classes.float()], dim=1)
                found.append(pairs.cpu().numpy())
        found = [image for share in comm.all_gather(found) for image in share]
        scores, classes = np.concatenate([np.empty((0, 2)), *found]).T
        per_class = [scores[classes == c] for c in range(self.model.roi_heads.num_classes)]
        return RankedScores(per_class, len(found), floor)
