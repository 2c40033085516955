"""What the hooks share."""

from typing import TYPE_CHECKING

from detectron2.engine import HookBase

if TYPE_CHECKING:
    from class_dist.engine.trainer import ClassDistTrainer


class Hook(HookBase):
    trainer: "ClassDistTrainer"

    def every(self, period: int) -> bool:
        """Whether the iterations done end a period, the burn-in or the run."""
        done = self.trainer.done
        periodic = period > 0 and done % period == 0
        return periodic or done in (self.trainer.burn_in, self.trainer.max_iter)
