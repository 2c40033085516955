"""Muon, which learns far more than AdamW in a few thousand steps.

PyTorch's own takes no convolutions, and computes in bfloat16 even where that is emulated.
"""

from collections.abc import Callable

import torch

from class_dist.hardware import fastest_dtype

_MOMENTUM = 0.95
_POLYNOMIAL = (3.4445, -4.7750, 2.0315)  # It draws every singular value toward 1.
_ROUNDS = 4
_ADAMW_RMS = 0.2  # Updates are scaled to this, so that one rate serves both kinds of weight.
_NARROWEST = 64  # The output layers are narrower, and stay with AdamW.


def orthogonalised(matrix: torch.Tensor) -> torch.Tensor:
    """About U·Vᵀ, where `matrix` is U·S·Vᵀ."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    x = (matrix / matrix.norm().clamp(min=1e-12)).to(fastest_dtype(matrix.device))
    linear, cubic, quintic = _POLYNOMIAL
    for _ in range(_ROUNDS):
        gram = x @ x.T
        x = x.addmm(gram.addmm(gram, gram, beta=cubic, alpha=quintic), x, beta=linear)
    return x


class Muon(torch.optim.AdamW):
    """Orthogonalised momentum for the hidden layers' weights, and AdamW for the rest."""

    @torch.no_grad()
    def step(self, closure: Callable[[], float] | None = None) -> None:
        for group in self.param_groups:
            for weight in group["params"]:
                hidden = weight.ndim > 1 and min(len(weight), weight[0].numel()) >= _NARROWEST
                if hidden and weight.grad is not None:
                    self._update(weight, group["lr"], group["weight_decay"])
                    weight.grad = None  # So that AdamW passes over it.
        super().step(closure)

    def _update(self, weight: torch.Tensor, rate: float, decay: float) -> None:
        state, gradient = self.state[weight], weight.grad.flatten(1)
        if not state:  # AdamW expects a step in every state that it loads.
            state.update(step=torch.zeros(()), momentum=torch.zeros_like(gradient))
        momentum = state["momentum"].lerp_(gradient, 1 - _MOMENTUM)
        update = orthogonalised(gradient.lerp(momentum, _MOMENTUM))
        scale = _ADAMW_RMS * max(update.shape) ** 0.5
        weight.mul_(1 - rate * decay).add_(update.reshape_as(weight), alpha=-rate * scale)
