"""The student: the model that gradients train, with its optimiser."""

from collections.abc import Callable
from contextlib import nullcontext

import torch
from detectron2.utils import comm
from torch.nn.parallel import DistributedDataParallel

from class_dist.data.dataset import Record
from class_dist.modeling.rcnn import ClassDistRCNN
from class_dist.modeling.roi_heads import Consult

# From unlabelled samples to labelled ones, and the teacher that stands behind the labels.
Labeller = Callable[[list[Record]], tuple[list[Record], Consult]]


class Student:
    """An iteration is one `learn` per batch, then `update`.

    Either raises FloatingPointError as soon as a value is not finite.
    """

    def __init__(self, model: ClassDistRCNN, optimizer: torch.optim.Optimizer, per_pass: int):
        self.model, self.optimizer = model.train(), optimizer
        # On a CPU a batch is no faster than its images one by one, which need no padding.
        self._per_pass = per_pass or (1 if model.device.type == "cpu" else 0)
        self._forward = model
        if comm.get_world_size() > 1:
            self._forward = DistributedDataParallel(model, broadcast_buffers=False)
        self._losses: dict[str, torch.Tensor] = {}

    def learn(
        self,
        batch: list[Record],
        *,
        last: bool,
        weight: float = 1.0,
        suffix: str = "",
        labeller: Labeller | None = None,
    ) -> None:
        """Add the gradient of `weight` × the batch's losses, which are logged with `suffix`.

        Processes exchange gradients once, in the final pass of the `last` batch.
        """
        if not self._losses:
            self.optimizer.zero_grad()
        size = self._per_pass or len(batch)
        for start in range(0, len(batch), size):
            part = batch[start : start + size]
            part, consult = labeller(part) if labeller else (part, None)
            share = len(part) / len(batch)
            exchange = self._forward is self.model or (last and start + size >= len(batch))
            with nullcontext() if exchange else self._forward.no_sync():
                losses = self._forward(part, consult)
                total = torch.as_tensor(sum(losses.values()) * weight)
                (total * share).backward()
            named = {name + suffix: loss for name, loss in losses.items()} | {"total_loss": total}
            for name, loss in named.items():
                self._losses[name] = self._losses.get(name, 0) + loss.detach() * share

    def update(self, rate_factor: float) -> dict[str, float]:
        """Take the optimiser's step. Returns the losses, averaged over the processes."""
        losses, self._losses = self._losses, {}
        means = torch.stack(comm.all_gather(torch.stack(list(losses.values())).cpu())).mean(dim=0)
        if not means.isfinite().all():
            broken = next(n for n, mean in zip(losses, means, strict=True) if not mean.isfinite())
            raise FloatingPointError(f"{broken} is not finite.")
        for group in self.optimizer.param_groups:
            group["lr"] = group["initial_lr"] * rate_factor
        self.optimizer.step()
        learnt = [p.detach() for p in self.model.parameters() if p.requires_grad]
        if not torch.stack(torch._foreach_norm(learnt)).isfinite().all():
            raise FloatingPointError("The weights are not finite.")
        return dict(zip(losses, means.tolist(), strict=True))
