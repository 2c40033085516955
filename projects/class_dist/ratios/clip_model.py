"""OpenAI's CLIP, with a faster image transformer."""

from collections.abc import Mapping, Sequence

import clip
import torch
import torch.nn.functional as F
from clip.clip import _transform
from clip.model import VisionTransformer, build_model
from torch import nn

from class_dist.ratios.transformer import Affine, Block

_SHARPNESS = 1.702  # CLIP's activation is x·sigmoid(1.702·x), which is silu(1.702·x) / 1.702.


def _block(stock: nn.Module) -> Block:
    def affine(layer: nn.Module) -> Affine:
        return layer.weight, layer.bias

    up, down = stock.mlp.c_fc, stock.mlp.c_proj
    matrices = [
        (stock.attn.in_proj_weight, stock.attn.in_proj_bias),
        affine(stock.attn.out_proj),
        (up.weight * _SHARPNESS, up.bias * _SHARPNESS),
        (down.weight / _SHARPNESS, down.bias),
    ]
    return Block((affine(stock.ln_1), affine(stock.ln_2)), matrices, F.silu, stock.ln_1.eps)


class _Transformer(nn.Module):
    def __init__(self, stock: nn.Module) -> None:
        super().__init__()
        self.blocks = [_block(block) for block in stock.resblocks]

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        tokens = tokens.transpose(0, 1).contiguous()  # CLIP puts the images second.
        for block in self.blocks:
            tokens = block(tokens)
        return tokens.transpose(0, 1)


class Clip:
    def __init__(self, state: Mapping[str, torch.Tensor], device: torch.device) -> None:
        self._device = device
        self._model = build_model(state).float().requires_grad_(False).to(device)
        visual = self._model.visual
        if isinstance(visual, VisionTransformer):
            visual.transformer = _Transformer(visual.transformer)
        self.pixels = _transform(visual.input_resolution)

    def images(self, pixels: Sequence[torch.Tensor]) -> torch.Tensor:
        return F.normalize(self._model.encode_image(torch.stack(pixels).to(self._device)))

    def texts(self, prompts: Sequence[str]) -> torch.Tensor:
        tokens = clip.tokenize(list(prompts), truncate=True)
        return F.normalize(self._model.encode_text(tokens.to(self._device)))
