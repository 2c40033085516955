"""ROIAlign for CPUs, as one weighted sum of feature vectors per bin.

torchvision's CPU kernel takes one channel at a time on one thread, which is several times slower.
"""

import torch
from detectron2.layers import ROIAlign
from torch.nn import functional as F


def _taps(
    start: torch.Tensor, stop: torch.Tensor, bins: int, size: int, samples: int
) -> tuple[torch.Tensor, torch.Tensor]:
    """Along one axis, the cells that each bin reads and their weights: (boxes, bins, window)."""
    step = ((stop - start) / bins)[:, None, None]
    count = torch.full_like(step, samples) if samples else step.ceil().clamp(min=1)
    index = torch.arange(int(count.max()))
    places = start[:, None, None] + step * (torch.arange(bins)[:, None] + (index + 0.5) / count)
    used = (index < count) & (places >= -1) & (places <= size) & ((step > 0) | (samples > 0))
    places = places.clamp(0, size - 1)
    cells = places[..., :1].floor() + torch.arange(int(step.max()) + 3)
    bilinear = (1 - (places[..., None] - cells[:, :, None]).abs()).clamp(min=0)
    return cells.long(), (bilinear * (used / count)[..., None]).sum(dim=2)


class SummedROIAlign(ROIAlign):
    """The values of Detectron2's aligned ROIAlign, to which it leaves other devices."""

    def forward(self, input: torch.Tensor, rois: torch.Tensor) -> torch.Tensor:
        if input.device.type != "cpu" or not len(rois):
            return super().forward(input, rois)
        _, channels, height, width = input.shape
        x0, y0, x1, y1 = (rois[:, 1:] * self.spatial_scale - 0.5).T
        down, across = self.output_size
        rows, row_weights = _taps(y0, y1, down, height, self.sampling_ratio)
        columns, column_weights = _taps(x0, x1, across, width, self.sampling_ratio)
        rows = (rows + height * rois[:, :1, None].long()) * width
        weights = (row_weights[:, :, None, :, None] * column_weights[:, None, :, None]).flatten()
        cells = (rows.int()[:, :, None, :, None] + columns.int()[:, None, :, None]).flatten()
        taps, window = weights.nonzero()[:, 0], rows.shape[2] * columns.shape[2]
        starts = torch.searchsorted(taps, torch.arange(0, len(weights), window), out_int32=True)
        vectors = input.permute(0, 2, 3, 1).reshape(-1, channels)
        pooled = F.embedding_bag(
            cells[taps], vectors, starts, mode="sum", per_sample_weights=weights[taps]
        )
        return pooled.view(len(rois), down, across, channels).permute(0, 3, 1, 2)
