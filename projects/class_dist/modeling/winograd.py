"""3×3 convolutions on a CPU in a quarter of the multiplications (Lavin and Gray's F(4×4, 3×3)).

They are four fifths of a training step. cuDNN has this algorithm, and PyTorch's CPU kernels do not.
Results differ from a direct convolution's by rounding alone, about 1e-5 of their scale.
"""

from collections.abc import Iterator
from typing import Any

import torch
from torch.nn import functional as F

from class_dist.hardware import AVX512
from class_dist.modeling.products import product

# Below these, the transforms cost more than they save. AVX-512 speeds up only the multiplications.
_MIN_CHANNELS, _MIN_PIXELS = (128, 700) if AVX512 else (64, 400)
_TILES = 300  # At a time: enough to fill a matrix product, and few enough to stay in the cache.


def _in_two_dimensions(rows: list[list[float]]) -> torch.Tensor:
    return torch.kron(torch.tensor(rows), torch.tensor(rows)).float()


# Each 6×6 tile of input gives 4×4 of output, through 36 independent products over the channels.
_INPUT = _in_two_dimensions(
    [
        [4, 0, -5, 0, 1, 0],
        [0, -4, -4, 1, 1, 0],
        [0, 4, -4, -1, 1, 0],
        [0, -2, -1, 2, 1, 0],
        [0, 2, -1, -2, 1, 0],
        [0, 4, 0, -5, 0, 1],
    ]
)
_KERNEL = _in_two_dimensions(
    [[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]
) / (24 * 24)
_OUTPUT = _in_two_dimensions(
    [[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]]
)


def _bands(maps: torch.Tensor) -> Iterator[tuple[slice, slice]]:
    """The images and rows of (images, height, width, channels) to work on at a time."""
    images, height, width, _ = maps.shape
    down, across = -(-height // 4), -(-width // 4)
    together = max(1, _TILES // (down * across))
    rows = 4 * -(-down // max(1, round(down * across / _TILES)))
    for first in range(0, images, together):
        for top in range(0, height, rows):
            yield slice(first, first + together), slice(top, min(top + rows, height))


def _tiles(maps: torch.Tensor, images: slice, rows: slice, margin: int) -> torch.Tensor:
    """(side, side, images, down, across, channels): a band's 4×4 tiles, with `margin` around."""
    _, height, width, _ = maps.shape
    top, bottom = rows.start - margin, rows.stop + (rows.start - rows.stop) % 4 + margin
    padding = (0, 0, margin, -width % 4 + margin, max(0, -top), max(0, bottom - height))
    band, side = maps[images, max(0, top) : bottom], 4 + 2 * margin
    band = F.pad(band, padding) if any(padding) else band
    return band.unfold(1, side, 4).unfold(2, side, 4).permute(4, 5, 0, 1, 2, 3)


def _transformed(tiles: torch.Tensor, matrix: torch.Tensor) -> torch.Tensor:
    """(36, tiles, channels)"""
    return product(matrix, tiles.reshape(matrix.shape[1], -1)).view(36, -1, tiles.shape[-1])


def _convolve(maps: torch.Tensor, kernel: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
    """`maps` are (images, height, width, in), and the transformed `kernel` is (36, in, out)."""
    count, height, width, _ = maps.shape
    result = maps.new_empty(count, height + -height % 4, width + -width % 4, kernel.shape[2])
    for images, rows in _bands(maps):
        tiles = _tiles(maps, images, rows, margin=1)
        products = product(_transformed(tiles, _INPUT), kernel)
        if bias is not None:
            products[7] += bias  # The one product that every output of a tile takes with weight 1.
        outputs = product(_OUTPUT, products.view(36, -1)).view(4, 4, *tiles.shape[2:5], -1)
        band = result[images, rows.start : rows.start + 4 * tiles.shape[3]]
        band.unfold(1, 4, 4).unfold(2, 4, 4).copy_(outputs.permute(2, 3, 4, 5, 0, 1))
    return result[:, :height, :width].contiguous()


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: torch.Tensor, weight: torch.Tensor, bias: Any) -> torch.Tensor:
        ctx.save_for_backward(x, weight)
        kernel = _transformed(weight.permute(2, 3, 0, 1), _KERNEL)
        result = _convolve(x.permute(0, 2, 3, 1), kernel.mT, bias)
        return result.permute(0, 3, 1, 2).detach()  # Not a view, so that ReLU may work in place.

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        x, weight = ctx.saved_tensors
        maps, gradient = x.permute(0, 2, 3, 1), gradient.permute(0, 2, 3, 1).contiguous()
        by_x = by_weight = by_bias = None
        if ctx.needs_input_grad[0]:
            mirrored = _transformed(weight.permute(2, 3, 0, 1), _KERNEL.flip(1))
            by_x = _convolve(gradient, mirrored, None).permute(0, 3, 1, 2)
        if ctx.needs_input_grad[1]:
            total = weight.new_zeros(36, *weight.shape[:2])
            for band in _bands(maps):
                outputs = _transformed(_tiles(gradient, *band, margin=0), _OUTPUT.T)
                inputs = _transformed(_tiles(maps, *band, margin=1), _INPUT)
                for part, left, right in zip(total, outputs, inputs, strict=True):
                    part += product(left.T, right)
            by_weight = product(_KERNEL.T, total.view(36, -1)).T.contiguous().view(weight.shape)
        if ctx.needs_input_grad[2]:
            by_bias = gradient.sum(dim=(0, 1, 2))
        return by_x, by_weight, by_bias


def conv2d(
    input: torch.Tensor,
    weight: torch.Tensor,
    bias: torch.Tensor | None = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> torch.Tensor:
    if (
        weight.shape[2:] == (3, 3)
        and all(value in (1, (1, 1)) for value in (stride, padding, dilation, groups))
        and min(weight.shape[:2]) >= _MIN_CHANNELS
        and input[0, 0].numel() >= _MIN_PIXELS
    ):
        return _Convolution.apply(input, weight, bias)
    return F.conv2d(input, weight, bias, stride, padding, dilation, groups)
