"""Matrix products on a CPU through oneDNN. PyTorch's go to MKL, which forgoes AVX-512 on AMD."""

from typing import Any

import torch

from class_dist.hardware import AVX512


def product(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    """a @ b, for two matrices or two stacks of them, outside autograd."""
    if not AVX512 or a.dtype != torch.float32 or not a.numel():
        return a @ b
    if a.dim() == 3:
        return torch.stack([product(*pair) for pair in zip(a, b, strict=True)])
    return torch.ops.mkldnn._linear_pointwise(a, b.T, None, "none", [], "")


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
        ctx.save_for_backward(x, weight)
        return product(x, weight.T)

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        x, weight = ctx.saved_tensors
        return product(gradient, weight), product(gradient.T, x)


def linear(
    input: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None = None
) -> torch.Tensor:
    if input.dim() != 2:
        return torch.nn.functional.linear(input, weight, bias)
    result = _Linear.apply(input, weight)
    return result if bias is None else result + bias
