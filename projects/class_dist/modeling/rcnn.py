"""Faster R-CNN that can ask a teacher about its proposals."""

from typing import Any

import torch
from detectron2.config import CfgNode, configurable
from detectron2.modeling import META_ARCH_REGISTRY, GeneralizedRCNN
from detectron2.structures import ImageList, Instances

from class_dist.data.dataset import Record
from class_dist.modeling.roi_heads import Consult, Features


@META_ARCH_REGISTRY.register()
class ClassDistRCNN(GeneralizedRCNN):
    """It has the weights of Detectron2's GeneralizedRCNN."""

    @configurable
    def __init__(self, *, mixed_precision: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.mixed_precision = mixed_precision

    @classmethod
    def from_config(cls, cfg: CfgNode) -> dict[str, Any]:
        return super().from_config(cfg) | {"mixed_precision": cfg.SOLVER.AMP.ENABLED}

    def extract(self, batch: list[Record]) -> tuple[ImageList, Features]:
        images = self.preprocess_image(batch)
        # Only the backbone, which has most of the work: bfloat16 scores would tie at thresholds.
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.mixed_precision):
            features = self.backbone(images.tensor.contiguous(memory_format=torch.channels_last))
        return images, {name: feature.float().contiguous() for name, feature in features.items()}

    def detect(self, images: ImageList, features: Features) -> list[Instances]:
        """Detections in the coordinates of the model's input."""
        proposals, _ = self.proposal_generator(images, features)
        return self.roi_heads(images, features, proposals)[0]

    def forward(self, batch: list[Record], consult: Consult | None = None) -> Any:
        """Named losses in training, where soft labels need `consult`; else Detectron2's outputs."""
        images, features = self.extract(batch)
        if not self.training:
            return self._postprocess(self.detect(images, features), batch, images.image_sizes)
        labels = [sample["instances"].to(self.device) for sample in batch]
        proposals, rpn_losses = self.proposal_generator(images, features, labels)
        _, roi_losses = self.roi_heads(images, features, proposals, labels, consult)
        return roi_losses | rpn_losses
