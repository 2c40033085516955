"""VGG-16 and ResNet-18 backbones that start from ImageNet weights, and Adaptive Teacher's VGG."""

import logging
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
import torchvision
from detectron2.config import CfgNode, configurable
from detectron2.layers import FrozenBatchNorm2d, ShapeSpec
from detectron2.modeling import BACKBONE_REGISTRY, FPN, Backbone
from fvcore.nn.weight_init import c2_msra_fill
from torch import nn
from torch.nn import functional as F

from class_dist.errors import UserError
from class_dist.pretrained import load_pretrained

logger = logging.getLogger(__name__)


class StagedBackbone(Backbone):
    """Named stages run in order, of which the first `freeze_at` are not trained."""

    def __init__(
        self,
        stages: dict[str, tuple[nn.Module, ShapeSpec]],
        out_features: Sequence[str],
        freeze_at: int,
    ) -> None:
        super().__init__()
        unknown = set(out_features) - set(stages)
        if unknown:
            raise UserError(f"The backbone has the features {list(stages)}, not {sorted(unknown)}.")
        self._shapes = {name: stages[name][1] for name in out_features}
        depth = 1 + max(list(stages).index(name) for name in out_features)
        for index, (name, (stage, _)) in enumerate(list(stages.items())[:depth]):
            self.add_module(name, stage.requires_grad_(index >= freeze_at))

    def forward(self, x: torch.Tensor) -> dict[str, torch.Tensor]:
        features = {}
        for name, stage in self.named_children():
            x = stage(x)
            if name in self._shapes:
                features[name] = x
        return features

    def output_shape(self) -> dict[str, ShapeSpec]:
        return self._shapes


class FoldedConv(nn.Module):
    """A convolution and its frozen batch norm in one pass over the feature map."""

    def __init__(self, conv: nn.Conv2d, norm: nn.BatchNorm2d) -> None:
        super().__init__()
        self.weight, self.stride, self.padding = conv.weight, conv.stride, conv.padding
        self.norm = FrozenBatchNorm2d.convert_frozen_batchnorm(norm)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        scale = self.norm.weight * (self.norm.running_var + self.norm.eps).rsqrt()
        bias = self.norm.bias - self.norm.running_mean * scale
        return F.conv2d(x, self.weight * scale.view(-1, 1, 1, 1), bias, self.stride, self.padding)


def load_imagenet(network: nn.Module, source: str, prefix: str = "") -> None:
    """Fill every tensor of `network` from those of `source` under `prefix`, or fail."""
    if not source:
        return
    published = load_pretrained(source)
    state = {k.removeprefix(prefix): v for k, v in published.items() if k.startswith(prefix)}
    try:
        network.load_state_dict(state, strict=True)
    except RuntimeError as error:
        raise UserError(f"The weights {source!r} do not fit this backbone. {error}") from error
    logger.info("Backbone: all %d tensors loaded from %s.", len(state), source)


def _settings(cfg: CfgNode, imagenet_weights: str, out_features: Sequence[str]) -> dict[str, Any]:
    # An exported config has only Detectron2's keys.
    source = cfg.CLASS_DIST.BACKBONE_WEIGHTS if "CLASS_DIST" in cfg else ""
    return {
        "weights": imagenet_weights if source == "imagenet" else source,
        "out_features": out_features,
        "freeze_at": cfg.MODEL.BACKBONE.FREEZE_AT,
    }


def _features_in_use(cfg: CfgNode) -> list[str]:
    discriminated = cfg.SEMISUPNET.DIS_TYPE if "SEMISUPNET" in cfg else ""
    used = {*cfg.MODEL.RPN.IN_FEATURES, *cfg.MODEL.ROI_HEADS.IN_FEATURES}
    return sorted(used | {discriminated} if discriminated.startswith("vgg") else used)


class VGG16(StagedBackbone):
    """VGG-16 without batch norm or its last pool: `vgg0` to `vgg4`, the last at stride 16."""

    @configurable
    def __init__(self, *, weights: str, out_features: Sequence[str], freeze_at: int) -> None:
        layers = torchvision.models.vgg.make_layers(torchvision.models.vgg.cfgs["D"])
        load_imagenet(layers, weights, "features.")
        blocks = [(0, 4, 64), (4, 9, 128), (9, 16, 256), (16, 23, 512), (23, 30, 512)]
        stages = {
            f"vgg{i}": (layers[start:stop], ShapeSpec(channels=channels, stride=2**i))
            for i, (start, stop, channels) in enumerate(blocks)
        }
        super().__init__(stages, out_features, freeze_at)

    @classmethod
    def from_config(cls, cfg: CfgNode) -> dict[str, Any]:
        return _settings(cfg, "timm/vgg16.tv_in1k", _features_in_use(cfg))


class BatchNormVGG16(StagedBackbone):
    """Adaptive Teacher's: batch norm, all five pools, nothing frozen, and a random start."""

    def __init__(self, out_features: Sequence[str]) -> None:
        layers = list(torchvision.models.vgg.make_layers(torchvision.models.vgg.cfgs["D"], True))
        for layer in layers:
            if isinstance(layer, nn.Conv2d):
                c2_msra_fill(layer)
        ends = [0, *(i + 1 for i, layer in enumerate(layers) if isinstance(layer, nn.MaxPool2d))]
        stages = {
            f"vgg{i}": (
                nn.Sequential(*layers[start:stop]),
                ShapeSpec(channels=layers[start].out_channels, stride=2 ** (i + 1)),
            )
            for i, (start, stop) in enumerate(pairwise(ends))
        }
        super().__init__(stages, out_features, freeze_at=0)


class ResNet18(StagedBackbone):
    """ResNet-18 with frozen batch norm: `stem`, then `res2` to `res5`."""

    @configurable
    def __init__(self, *, weights: str, out_features: Sequence[str], freeze_at: int) -> None:
        net = torchvision.models.resnet18()
        load_imagenet(net, weights)
        stem = nn.Sequential(FoldedConv(net.conv1, net.bn1), net.relu, net.maxpool)
        stages: dict[str, tuple[nn.Module, ShapeSpec]] = {
            "stem": (stem, ShapeSpec(channels=64, stride=4))
        }
        for i, layer in enumerate([net.layer1, net.layer2, net.layer3, net.layer4]):
            for block in layer:
                block.conv1, block.bn1 = FoldedConv(block.conv1, block.bn1), nn.Identity()
                block.conv2, block.bn2 = FoldedConv(block.conv2, block.bn2), nn.Identity()
                if block.downsample is not None:
                    block.downsample = FoldedConv(*block.downsample)
            stages[f"res{i + 2}"] = (layer, ShapeSpec(channels=64 * 2**i, stride=4 * 2**i))
        super().__init__(stages, out_features, freeze_at)

    @classmethod
    def from_config(cls, cfg: CfgNode) -> dict[str, Any]:
        return _settings(cfg, "timm/resnet18.a1_in1k", cfg.MODEL.FPN.IN_FEATURES)


@BACKBONE_REGISTRY.register()
def build_vgg16_backbone(cfg: CfgNode, input_shape: ShapeSpec) -> Backbone:
    return VGG16(cfg)


@BACKBONE_REGISTRY.register()
def build_vgg_backbone(cfg: CfgNode, input_shape: ShapeSpec) -> Backbone:
    return BatchNormVGG16(_features_in_use(cfg))


@BACKBONE_REGISTRY.register()
def build_resnet18_fpn_backbone(cfg: CfgNode, input_shape: ShapeSpec) -> Backbone:
    fpn = cfg.MODEL.FPN
    return FPN(ResNet18(cfg), fpn.IN_FEATURES, fpn.OUT_CHANNELS, fpn.NORM, None, fpn.FUSE_TYPE)
