"""DINOv2 (Oquab et al., 2023), from the weights as Hugging Face's Transformers names them."""

from collections.abc import Mapping, Sequence

import torch
import torch.nn.functional as F
from PIL import Image
from torchvision.transforms.functional import normalize, to_tensor

from class_dist.ratios.transformer import Affine, Block

_MEAN, _STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_EPSILON = 1e-6


class Dinov2:
    def __init__(self, state: Mapping[str, torch.Tensor], device: torch.device) -> None:
        def tensor(name: str) -> torch.Tensor:
            return state[name].to(device, torch.float32)

        def affine(name: str) -> Affine:
            return tensor(f"{name}.weight"), tensor(f"{name}.bias")

        def scaled(name: str, scale_name: str) -> Affine:
            (weight, bias), scale = affine(name), tensor(f"{scale_name}.lambda1")
            return weight * scale[:, None], bias * scale

        def block(at: str) -> Block:
            parts = [affine(f"{at}.attention.attention.{p}") for p in ("query", "key", "value")]
            weights, biases = zip(*parts, strict=True)
            matrices = [
                (torch.cat(weights), torch.cat(biases)),
                scaled(f"{at}.attention.output.dense", f"{at}.layer_scale1"),
                affine(f"{at}.mlp.fc1"),
                scaled(f"{at}.mlp.fc2", f"{at}.layer_scale2"),
            ]
            return Block((affine(f"{at}.norm1"), affine(f"{at}.norm2")), matrices, F.gelu, _EPSILON)

        self._projection = affine("embeddings.patch_embeddings.projection")
        positions = tensor("embeddings.position_embeddings")
        self._first_token = tensor("embeddings.cls_token") + positions[:, :1]
        side = round((positions.shape[1] - 1) ** 0.5)
        self._positions = positions[:, 1:].mT.unflatten(2, (side, side))
        depth = sum(name.endswith("norm1.weight") for name in state)
        self._blocks = [block(f"encoder.layer.{index}") for index in range(depth)]

    def pixels(self, image: Image.Image, grid: tuple[int, int]) -> torch.Tensor:
        """The whole image, resized to `grid`'s rows and columns of patches."""
        side = self._projection[0].shape[-1]
        size = (grid[1] * side, grid[0] * side)
        return normalize(to_tensor(image.resize(size, reducing_gap=2)), _MEAN, _STD)

    def patches(self, pixels: torch.Tensor) -> torch.Tensor:
        """One image's (patches, width), row by row, with mean 0 and variance 1 in each patch."""
        return self.layers(pixels[None], depths=[1])[0]

    def layers(self, pixels: torch.Tensor, depths: Sequence[float]) -> torch.Tensor:
        """(images, patches, depths × width): the patches after each share of the blocks."""
        weight, bias = self._projection
        patches = F.conv2d(pixels.to(weight.device), weight, bias, stride=weight.shape[-1])
        patches += F.interpolate(self._positions, patches.shape[2:], mode="bicubic")
        first = self._first_token.expand(len(pixels), -1, -1)
        tokens = torch.cat([first, patches.flatten(2).mT], dim=1)
        wanted, found = [round(depth * len(self._blocks)) for depth in depths], {}
        for number, block in enumerate(self._blocks, 1):
            tokens = block(tokens)
            if number in wanted:
                found[number] = F.layer_norm(tokens[:, 1:], tokens.shape[2:], eps=_EPSILON)
        return torch.cat([found[number] for number in wanted], dim=2)
