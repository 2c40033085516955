"""A backbone on frozen DINOv2 features, which change far less between domains than learnt ones."""

import hashlib
import math

import torch
from detectron2.config import CfgNode
from detectron2.layers import ShapeSpec
from detectron2.modeling import BACKBONE_REGISTRY, Backbone
from torch import nn
from torch.nn import functional as F

from class_dist.pretrained import load_pretrained
from class_dist.ratios.dinov2 import Dinov2
from class_dist.ratios.embedding import PATCH_STEP, quantised

_PATCH = 14
_DEPTHS = (0.5, 0.75, 1)  # Earlier blocks know where an object ends, and the last what it is.
_TILE = 24  # The most patches along a tile's side. Attention within tiles keeps the cost linear.
_CACHE_BYTES = 3 * 2**30


class FrozenDinov2(Backbone):
    """`p3` and `p4`, from a small trained neck. DINOv2's weights are in no checkpoint.

    In training on a CPU, it keeps the features of the images that it has seen.
    """

    size_divisibility = 16

    def __init__(self, weights: str, channels: int, zoom: float) -> None:
        super().__init__()
        self._state, self._zoom, self._channels = load_pretrained(weights), zoom, channels
        self._network: Dinov2 | None = None
        self._seen: dict[bytes, torch.Tensor] = {}
        width = self._state["embeddings.cls_token"].shape[-1] * len(_DEPTHS)
        self.spread = nn.Sequential(
            nn.Dropout(0.1), nn.Conv2d(width, 4 * channels, 1), nn.PixelShuffle(2), nn.ReLU()
        )
        self.fine = nn.Conv2d(channels, channels, 3, padding=1)
        self.coarse = nn.Sequential(nn.ReLU(), nn.Conv2d(channels, channels, 3, 2, padding=1))

    def output_shape(self) -> dict[str, ShapeSpec]:
        return {f"p{n}": ShapeSpec(channels=self._channels, stride=2**n) for n in (3, 4)}

    def forward(self, x: torch.Tensor) -> dict[str, torch.Tensor]:
        with torch.no_grad(), torch.autocast(x.device.type, enabled=False):
            frozen = torch.stack([self._features(image) for image in x]).permute(0, 3, 1, 2)
        size = [side // 8 for side in x.shape[2:]]
        fine = self.fine(F.interpolate(self.spread(frozen * PATCH_STEP), size, mode="bilinear"))
        return {"p3": fine, "p4": self.coarse(fine)}

    def _features(self, image: torch.Tensor) -> torch.Tensor:
        if not (self.training and image.is_cpu):
            return self._encode(image)
        key = hashlib.sha1(image.numpy().tobytes() + str(image.shape).encode()).digest()
        features = self._seen[key] if key in self._seen else self._encode(image)
        if len(self._seen) * features.nbytes < _CACHE_BYTES:
            self._seen[key] = features
        return features

    def _encode(self, image: torch.Tensor) -> torch.Tensor:
        """(rows, columns, width)"""
        self._network = self._network or Dinov2(self._state, image.device)
        (down, rows), (across, columns) = (tiling(side * self._zoom) for side in image.shape[1:])
        size = [down * rows * _PATCH, across * columns * _PATCH]
        pixels = F.interpolate(image[None], size, mode="bicubic", antialias=True)
        bands = []
        for band in pixels.chunk(down, dim=2):
            tiles = self._network.layers(torch.cat(band.chunk(across, dim=3)), _DEPTHS)
            bands.append(torch.cat(tiles.unflatten(1, (rows, columns)).unbind(), dim=1))
        return quantised(torch.cat(bands))


def tiling(pixels: float) -> tuple[int, int]:
    """Along a side of this length: the number of tiles, and of patches in each."""
    patches = max(1, round(pixels / _PATCH))
    tiles = math.ceil(patches / _TILE)
    return tiles, round(patches / tiles)


@BACKBONE_REGISTRY.register()
def build_dinov2_backbone(cfg: CfgNode, input_shape: ShapeSpec) -> Backbone:
    own = cfg.CLASS_DIST
    return FrozenDinov2(own.DINO_WEIGHTS, cfg.MODEL.FPN.OUT_CHANNELS, own.LABELLER.ZOOM)
