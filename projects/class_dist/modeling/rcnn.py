"""Faster R-CNN that can ask a teacher about its proposals."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from detectron2.config import CfgNode, configurable
from detectron2.modeling import META_ARCH_REGISTRY, GeneralizedRCNN
from detectron2.structures import ImageList, Instances

from class_dist.data.dataset import Record
from class_dist.errors import UserError
from class_dist.hardware import has_bfloat16
from class_dist.modeling.discriminator import Discriminator
from class_dist.modeling.kernels import CPUKernels
from class_dist.modeling.roi_heads import Consult, Features


@META_ARCH_REGISTRY.register()
class ClassDistRCNN(GeneralizedRCNN):
    """It has the weights of Detectron2's GeneralizedRCNN, and any discriminator's under `D_img`."""

    @configurable
    def __init__(
        self,
        *,
        precision: str = "fp32",
        cpu_kernels: bool = True,
        domain_feature: str = "",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.precision, self.cpu_kernels = precision, cpu_kernels
        self.domain_feature, self.predicts_exactly = domain_feature, True
        if domain_feature:
            shapes = self.backbone.output_shape()
            if domain_feature not in shapes:
                raise UserError(
                    f"SEMISUPNET.DIS_TYPE is {domain_feature!r}; the features are {list(shapes)}."
                )
            self.D_img = Discriminator(shapes[domain_feature].channels)

    @classmethod
    def from_config(cls, cfg: CfgNode) -> dict[str, Any]:
        return super().from_config(cfg) | {
            "precision": "bfloat16" if cfg.SOLVER.AMP.ENABLED else cfg.CLASS_DIST.PRECISION,
            "cpu_kernels": cfg.CLASS_DIST.CPU_KERNELS,
            "domain_feature": cfg.SEMISUPNET.DIS_TYPE,
        }

    @property
    def trains_in_bfloat16(self) -> bool:
        return self.precision == "bfloat16" or (
            self.precision == "auto" and has_bfloat16(self.device)
        )

    @property
    def normalises_by_batch(self) -> bool:
        """Whether, in training, an image's features depend on the others in its batch."""
        return any(getattr(part, "track_running_stats", False) for part in self.modules())

    def _kernels(self) -> AbstractContextManager[Any]:
        return CPUKernels() if self.cpu_kernels and self.device.type == "cpu" else nullcontext()

    def extract(self, batch: list[Record], exact: bool = False) -> tuple[ImageList, Features]:
        """The backbone's features, in the training precision unless `exact`."""
        images = self.preprocess_image(batch)
        reduced = self.trains_in_bfloat16 and not exact
        with torch.autocast(self.device.type, torch.bfloat16, reduced), self._kernels():
            pixels = images.tensor.contiguous(memory_format=torch.channels_last)
            return images, self.backbone(pixels)

    def _propose(
        self, images: ImageList, features: Features, labels: list[Instances] | None = None
    ) -> tuple[list[Instances], dict[str, torch.Tensor]]:
        maps = {name: features[name].float() for name in self.proposal_generator.in_features}
        return self.proposal_generator(images, maps, labels)

    def detect(self, images: ImageList, features: Features) -> list[Instances]:
        """Detections in the coordinates of the model's input."""
        with self._kernels():
            return self.roi_heads(images, features, self._propose(images, features)[0])[0]

    def forward(
        self, batch: list[Record], consult: Consult | None = None, domain: int | None = None
    ) -> Any:
        """In training, named losses; else Detectron2's outputs, in fp32 if `predicts_exactly`.

        Samples with `instances` give the detection losses, where soft labels need `consult`. Given
        the batch's `domain`, the discriminator adds its own.
        """
        images, features = self.extract(batch, exact=self.predicts_exactly and not self.training)
        if not self.training:
            return self._postprocess(self.detect(images, features), batch, images.image_sizes)
        losses: dict[str, torch.Tensor] = {}
        with self._kernels():
            if "instances" in batch[0]:
                labels = [sample["instances"].to(self.device) for sample in batch]
                proposals, losses = self._propose(images, features, labels)
                losses = self.roi_heads(images, features, proposals, labels, consult)[1] | losses
            if domain is not None:
                losses |= self.D_img(features[self.domain_feature].float(), domain)
        return losses
