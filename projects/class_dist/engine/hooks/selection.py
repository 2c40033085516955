"""Choosing the run's detector among the candidates that were scored."""

import logging

from detectron2.utils import comm

from class_dist.engine.checkpoints import write_checkpoint
from class_dist.engine.hooks.base import Hook
from class_dist.engine.run_folder import SELECTED
from class_dist.experiments.records import RunRecord
from class_dist.files import copy_file
from class_dist.selection.verdict import symptoms, verdict

logger = logging.getLogger(__name__)

_KEPT = ("model", "classes", "iteration", "mark")


class Selection(Hook):
    """Keeps the best so far by CLASS_DIST.SELECT, and names what is going wrong. After scoring."""

    def before_train(self) -> None:
        self._named: set[str] = set()
        self.after_step()  # The run may have stopped just before it.

    def after_step(self) -> None:
        trainer = self.trainer
        if not (comm.is_main_process() and trainer.at_candidate):
            return
        run = RunRecord.read(trainer.folder.path)
        done, mode = run.chosen
        if mode != "last" and done == trainer.done:
            self._keep()
        for name, text in symptoms(run).items():
            if name not in self._named:
                self._named.add(name)
                logger.warning("%s", text)
        if trainer.done == trainer.max_iter and (found := verdict(run)):
            logger.info("Adapting: %s. %s", found.word, " ".join(found.evidence))
        if trainer.done == trainer.max_iter and mode != "last":
            logger.info("The run's detector is from iteration %d (%s): %s.", done, mode, SELECTED)

    def _keep(self) -> None:
        trainer, state = self.trainer, self.trainer.state_dict()
        write_checkpoint(trainer.folder.path / SELECTED, {key: state[key] for key in _KEPT})
        inference = trainer.folder.path / "inference"
        for file in inference.glob("latest/*_teacher.*") if trainer.done > trainer.burn_in else ():
            copy_file(file, inference / "selected" / file.name)
