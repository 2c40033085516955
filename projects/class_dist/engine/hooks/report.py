"""The picture and the page that end a run."""

import logging
import os

from detectron2.utils import comm

from class_dist.engine.hooks.base import Hook
from class_dist.engine.models import load_models
from class_dist.engine.run_folder import BURN_IN, PICTURE
from class_dist.errors import UserError
from class_dist.report.before_after import draw_detections

logger = logging.getLogger(__name__)


class Report(Hook):
    def after_train(self) -> None:
        trainer = self.trainer
        # Detectron2 calls this after a failure too, and moves `iter` to the end only on success.
        if (
            trainer.cfg.CLASS_DIST.REPORT
            and trainer.iter == trainer.max_iter
            and comm.is_main_process()
        ):
            from class_dist.report.run_page import write_report  # Loads matplotlib.

            try:
                self._draw()
                logger.info("Report: %s", write_report(trainer.folder.path)["report"])
            except UserError as error:
                logger.warning("The run is whole, but has no report: %s", error)

    def _draw(self) -> None:
        trainer, cfg = self.trainer, self.trainer.cfg
        shared = cfg.CLASS_DIST.BURN_IN_WEIGHTS
        checkpoints = {
            "after burn-in": shared or trainer.folder.path / BURN_IN,
            "the run's detector": trainer.folder.chosen_checkpoint(),
        }
        models = {
            title: next(iter(load_models(cfg, path, most=1).models.values()))
            for title, path in checkpoints.items()
            if path and os.path.exists(path) and (trainer.teacher or title != "after burn-in")
        }
        shown = trainer.data.target or next(iter(trainer.data.scored.values()), trainer.data.source)
        draw_detections(trainer.folder.path / PICTURE, cfg, models, shown)
