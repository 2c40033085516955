"""Checkpoints and evaluations, at their periods."""

from detectron2.utils import comm

from class_dist.engine.hooks.base import Hook
from class_dist.engine.hooks.progress import Progress


class Checkpoints(Hook):
    def after_step(self) -> None:
        if self.every(self.trainer.cfg.SOLVER.CHECKPOINT_PERIOD):
            self.trainer.save()


class Evaluations(Hook):
    """Scores every TEST.EVAL_PERIOD iterations, and at the end of the burn-in and of the run."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress

    def before_train(self) -> None:
        # The run may have stopped between a checkpoint and its evaluation.
        trainer = self.trainer
        if trainer.done and self.every(trainer.cfg.TEST.EVAL_PERIOD):
            rows = trainer.folder.metrics() if comm.is_main_process() else []
            last = [row for row in rows if row["iteration"] == trainer.done - 1]
            scores = {k: v for row in last for k, v in row.items() if "bbox" in k}
            trainer.results = comm.all_gather(scores)[0]
            if not trainer.results:
                trainer.storage.iter = trainer.done - 1
                self._evaluate()

    def after_step(self) -> None:
        if self.every(self.trainer.cfg.TEST.EVAL_PERIOD):
            self._evaluate()

    def _evaluate(self) -> None:
        trainer = self.trainer
        trainer.results = trainer.score()
        trainer.storage.put_scalars(smoothing_hint=False, **trainer.results)
        self._progress.write()
