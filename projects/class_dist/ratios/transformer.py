"""A vision transformer's blocks, for inference alone, in the fastest kernels that a device has."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
import torch.nn.functional as F

from class_dist.hardware import fastest_dtype

Affine = tuple[torch.Tensor, torch.Tensor]  # A weight and a bias.
_HEAD_WIDTH = 64


def _linear(x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
    x = x.to(weight.dtype)
    if x.is_cpu and x.dtype == torch.float32 and torch.backends.mkldnn.is_available():
        # In fp32 PyTorch would call MKL, which on AMD processors has half of oneDNN's speed.
        return F.linear(x.to_mkldnn(), weight, bias).to_dense()
    return F.linear(x, weight, bias)


def _attend(queries: torch.Tensor, keys: torch.Tensor, values: torch.Tensor) -> torch.Tensor:
    """Each is (images, heads, tokens, width)."""
    if not queries.is_cpu or queries.dtype == torch.float32:
        return F.scaled_dot_product_attention(queries, keys, values)
    # The fused CPU kernel gains nothing from bfloat16. One image's scores stay in the CPU's cache.
    images = zip(queries * _HEAD_WIDTH**-0.5, keys, values, strict=True)
    return torch.stack([(q @ k.mT).softmax(dim=-1) @ v for q, k, v in images])


@dataclass
class Block:
    """Pre-norm attention and MLP. The tokens stay in fp32; the matrices may be narrower."""

    norms: tuple[Affine, Affine]
    matrices: list[Affine]  # Queries, keys and values; attention's output; the MLP's two.
    activation: Callable[[torch.Tensor], torch.Tensor]
    epsilon: float

    def __post_init__(self) -> None:
        dtype = fastest_dtype(self.matrices[0][0].device)
        self.matrices = [(weight.to(dtype), bias.to(dtype)) for weight, bias in self.matrices]

    def __call__(self, tokens: torch.Tensor) -> torch.Tensor:
        """(images, tokens, width), changed in place."""
        mixing, mixed, up, down = self.matrices
        x = _linear(F.layer_norm(tokens, tokens.shape[2:], *self.norms[0], self.epsilon), *mixing)
        x = _attend(*x.unflatten(2, (3, -1, _HEAD_WIDTH)).permute(2, 0, 3, 1, 4))
        tokens += _linear(x.transpose(1, 2).flatten(2), *mixed)
        x = _linear(F.layer_norm(tokens, tokens.shape[2:], *self.norms[1], self.epsilon), *up)
        tokens += _linear(self.activation(x), *down)
        return tokens
