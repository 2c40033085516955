import torch
from detectron2.layers import ROIAlign
from hypothesis import given
from hypothesis import strategies as st

from class_dist.modeling.pooling import SummedROIAlign


@given(st.integers(0, 999), st.integers(0, 20), st.integers(1, 7), st.sampled_from([0, 1, 2]))
def test_values_and_gradients_are_detectron2s(seed, boxes, bins, samples):
    torch.manual_seed(seed)
    maps = torch.randn(2, 5, 11, 23, requires_grad=True)
    # Some boxes stick out of the map, and some are empty.
    corners = torch.rand(boxes, 2) * torch.tensor([110, 60]) - 15
    sides = torch.rand(boxes, 2) ** 2 * 80 * (torch.rand(boxes, 1) > 0.1)
    rois = torch.cat([torch.randint(2, (boxes, 1)), corners, corners + sides], dim=1)
    upstream, results = torch.randn(boxes, 5, bins, bins), []
    for layer in (ROIAlign, SummedROIAlign):
        pooled = layer((bins, bins), 1 / 4, samples, aligned=True)(maps, rois)
        results.append([pooled, *torch.autograd.grad(pooled, maps, upstream)])
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)
