import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn import functional as F

from class_dist.modeling.kernels import CPUKernels


@settings(max_examples=12)
@given(st.integers(1, 3), st.integers(15, 100), st.integers(47, 100), st.booleans(), st.booleans())
def test_values_and_gradients_are_those_of_a_direct_convolution(images, h, w, biased, last):
    torch.manual_seed(0)
    layout = torch.channels_last if last else torch.contiguous_format
    x = torch.randn(images, 128, h, w).contiguous(memory_format=layout)
    inputs = [x, torch.randn(136, 128, 3, 3) / 34, torch.randn(136)][: 2 + biased]
    inputs = [tensor.requires_grad_() for tensor in inputs]
    direct = F.conv2d(*inputs, padding=1)
    with CPUKernels():
        fast = F.conv2d(*inputs, padding=1)
    assert fast.grad_fn.name() == "_ConvolutionBackward"
    upstream = torch.randn_like(direct)
    results = ([y, *torch.autograd.grad(y.mul_(1), inputs, upstream)] for y in (direct, fast))
    for expected, found in zip(*results, strict=True):
        assert (expected - found).abs().max() < 2e-4 * expected.std()


def test_other_convolutions_are_left_alone():
    x, weight = torch.randn(1, 128, 30, 30), torch.randn(128, 128, 3, 3)
    for options in ({}, {"padding": 1, "stride": 2}, {"padding": 1, "dilation": 2}):
        with CPUKernels():
            found = F.conv2d(x, weight, **options)
        assert torch.equal(found, F.conv2d(x, weight, **options))


@given(st.integers(0, 9), st.integers(1, 40), st.integers(1, 40), st.booleans())
def test_linear_layers_equal_pytorchs(rows, inputs, outputs, bias):
    torch.manual_seed(0)
    layer, x = torch.nn.Linear(inputs, outputs, bias), torch.randn(rows, inputs).requires_grad_()
    with CPUKernels():
        ours = layer(x)
    weights, learnt = torch.randn(rows, outputs), [x, *layer.parameters()]
    found, expected = ([y, *torch.autograd.grad(y, learnt, weights)] for y in (ours, layer(x)))
    torch.testing.assert_close(found, expected)
