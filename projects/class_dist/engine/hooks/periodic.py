"""Checkpoints and evaluations, at their periods and at each candidate for the run's detector."""

from detectron2.utils import comm

from class_dist.engine.hooks.base import Hook
from class_dist.engine.hooks.progress import Progress


class Checkpoints(Hook):
    def after_step(self) -> None:
        # At a candidate too, so that no resumed run goes back behind the one that it chose.
        if self.every(self.trainer.cfg.SOLVER.CHECKPOINT_PERIOD) or self.trainer.at_candidate:
            self.trainer.save()


class Evaluations(Hook):
    """Scores every TEST.EVAL_PERIOD iterations, and at the end of the burn-in and of the run."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress

    def before_train(self) -> None:
        # The run may have stopped between a checkpoint and its evaluation.
        trainer = self.trainer
        if trainer.at_candidate or (trainer.done and self.every(trainer.cfg.TEST.EVAL_PERIOD)):
            rows = trainer.folder.metrics() if comm.is_main_process() else []
            last = [row for row in rows if row["iteration"] == trainer.done - 1]
            scores = {k: v for row in last for k, v in row.items() if "bbox" in k or "select/" in k}
            trainer.results = comm.all_gather(scores)[0]
            scored = all(
                f"{p}bbox/AP50" in trainer.results or f"{p}bbox_student/AP50" in trainer.results
                for p in trainer.data.scored
            )
            if not (trainer.results and scored):
                trainer.storage.iter = trainer.done - 1
                self._evaluate()

    def after_step(self) -> None:
        if self.every(self.trainer.cfg.TEST.EVAL_PERIOD) or self.trainer.at_candidate:
            self._evaluate()

    def _evaluate(self) -> None:
        trainer = self.trainer
        trainer.results = trainer.score(student=self.every(trainer.cfg.TEST.EVAL_PERIOD))
        trainer.storage.put_scalars(smoothing_hint=False, **trainer.results)
        self._progress.write()
