import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from class_dist import hardware
from class_dist.engine.muon import Muon, orthogonalised


@given(st.integers(2, 40), st.integers(2, 40), st.integers(-6, 3), st.integers(0, 99))
def test_any_matrix_keeps_its_directions_and_loses_their_sizes(rows, columns, power, seed):
    random = torch.randn(rows, columns, generator=torch.Generator().manual_seed(seed))
    left, _, right = torch.linalg.svd(random, full_matrices=False)
    sizes = torch.linspace(0.1, 1, len(right)) * 10.0**power
    found = left.T @ orthogonalised(left * sizes @ right).float() @ right.T
    torch.testing.assert_close(found, torch.eye(len(right)), atol=0.4, rtol=0)


@pytest.mark.parametrize("bfloat16", [False, True])
def test_it_steps_as_pytorchs_muon_and_adamw_do(monkeypatch, bfloat16):
    monkeypatch.setattr(hardware, "has_bfloat16", lambda device: bfloat16)
    torch.manual_seed(0)
    kernel, head, bias = (torch.randn(shape) for shape in [(64, 16, 3, 3), (5, 64), (64,)])
    ours = [torch.nn.Parameter(each.clone()) for each in (kernel, head, bias)]
    theirs = [torch.nn.Parameter(each.clone()) for each in (kernel.flatten(1), head, bias)]
    rates = {"lr": 0.01, "weight_decay": 0.05}
    optimizers = [
        Muon(ours, **rates),
        torch.optim.Muon(theirs[:1], ns_steps=4, adjust_lr_fn="match_rms_adamw", **rates),
        torch.optim.AdamW(theirs[1:], **rates),
    ]
    for _ in range(3):
        for own, other in zip(ours, theirs, strict=True):
            own.grad = torch.randn_like(own)
            other.grad = own.grad.reshape_as(other).clone()
        for optimizer in optimizers:
            optimizer.step()
    moved = (theirs[0] - kernel.flatten(1)).norm().item()
    assert (ours[0].flatten(1) - theirs[0]).norm().item() == pytest.approx(0, abs=0.05 * moved)
    torch.testing.assert_close(ours[1:], theirs[1:])
