"""The student: the model that gradients train, with its optimiser."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field

import torch
from detectron2.utils import comm
from torch.nn.parallel import DistributedDataParallel

from class_dist.data.dataset import Record
from class_dist.modeling.discriminator import DOMAIN_LOSSES
from class_dist.modeling.rcnn import ClassDistRCNN
from class_dist.modeling.roi_heads import Consult

# From unlabelled samples to labelled ones, and the teacher that stands behind any soft labels.
Labeller = Callable[[list[Record]], tuple[list[Record], Consult | None]]


@dataclass(frozen=True)
class Lesson:
    """One batch, and how its losses count."""

    samples: list[Record]
    weight: float = 1.0  # Of each loss that `weights` does not name.
    weights: Mapping[str, float] = field(default_factory=dict)
    share: float = 1.0  # Of the detection losses' batch, where two lessons make one.
    suffix: str = ""  # For the losses' names in the log.
    labeller: Labeller | None = None
    domain: int | None = None  # For the discriminator, if it is to see these samples.


class Student:
    """An iteration is `learn`, then `update`.

    Either raises FloatingPointError as soon as a value is not finite.
    """

    def __init__(self, model: ClassDistRCNN, optimizer: torch.optim.Optimizer, per_pass: int):
        self.model, self.optimizer = model.train(), optimizer
        # On a CPU a batch is no faster than its images one by one, which need no padding.
        singly = model.device.type == "cpu" and not model.normalises_by_batch
        self._per_pass = per_pass or int(singly)
        self._forward = model
        if comm.get_world_size() > 1:
            self._forward = DistributedDataParallel(
                model, broadcast_buffers=False, find_unused_parameters=bool(model.domain_feature)
            )
        self._losses: dict[str, torch.Tensor] = {}

    def learn(self, lessons: Sequence[Lesson]) -> None:
        """Set the gradient of the lessons' losses. Processes exchange it once, in the last pass."""
        self.optimizer.zero_grad()
        self._losses = {}
        passes = [
            (lesson, lesson.samples[start : start + size])
            for lesson in lessons
            for size in [self._per_pass or len(lesson.samples)]
            for start in range(0, len(lesson.samples), size)
        ]
        for number, (lesson, part) in enumerate(passes, 1):
            exchange = self._forward is self.model or number == len(passes)
            with nullcontext() if exchange else self._forward.no_sync():
                self._accumulate(lesson, part)

    def _accumulate(self, lesson: Lesson, part: list[Record]) -> None:
        part, consult = lesson.labeller(part) if lesson.labeller else (part, None)
        total = torch.zeros((), device=self.model.device)
        for name, loss in self._forward(part, consult, lesson.domain).items():
            loss = loss * (len(part) / len(lesson.samples))
            if name not in DOMAIN_LOSSES.values():
                loss = loss * lesson.share
            total = total + loss * lesson.weights.get(name, lesson.weight)
            self._note(name + lesson.suffix, loss)
        total.backward()
        self._note("total_loss", total)

    def _note(self, name: str, loss: torch.Tensor) -> None:
        self._losses[name] = self._losses.get(name, 0) + loss.detach()

    def update(self, rate_factor: float) -> dict[str, float]:
        """Take the optimiser's step. Returns the losses, averaged over the processes."""
        losses = self._losses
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
