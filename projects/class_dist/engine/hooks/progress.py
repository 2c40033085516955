"""The log, metrics.json and TensorBoard's events."""

import logging
import resource
import sys
from datetime import timedelta
from functools import partial
from time import perf_counter

import numpy as np
from detectron2.utils import comm
from detectron2.utils.events import JSONWriter
from fvcore.common.history_buffer import HistoryBuffer
from torch.utils.tensorboard import SummaryWriter

from class_dist.engine.hooks.base import Hook
from class_dist.errors import UserError

logger = logging.getLogger(__name__)


class Progress(Hook):
    """Writes the scalars, and a line of the log every few iterations."""

    PERIOD = 20

    def before_train(self) -> None:
        # Detectron2 would keep a million values of each scalar.
        self.trainer.storage.histories().default_factory = partial(HistoryBuffer, 1000)
        self._seconds: list[float] = []
        if comm.is_main_process():
            # Like metrics.json, it forgets what was logged after the checkpoint that it resumes.
            self._board = SummaryWriter(self.trainer.folder.path, purge_step=self.trainer.done)

    def after_train(self) -> None:
        if hasattr(self, "_board"):
            self._board.close()

    def before_step(self) -> None:
        self._began = perf_counter()

    def after_step(self) -> None:
        trainer = self.trainer
        self._seconds.append(perf_counter() - self._began)
        trainer.seconds += self._seconds[-1]
        trainer.storage.put_scalar("time", self._seconds[-1])
        trainer.storage.put_scalar("train_seconds", trainer.seconds, smoothing_hint=False)
        # New thresholds are written at once: the next update would replace them.
        fresh = trainer.storage.latest().get("pseudo/mean_score", (0, -1))[1] == trainer.iter
        if self.every(self.PERIOD):
            self._log()
        if self.every(self.PERIOD) or fresh:
            self.write()

    def write(self) -> None:
        """Append the scalars that are new since the last write."""
        storage, folder = self.trainer.storage, self.trainer.folder
        if comm.is_main_process():
            try:
                writer = JSONWriter(str(folder.metrics_file))
                writer._last_write = -2  # Scores from before any training are at iteration -1.
                writer.write()
                writer.close()
                for name, (value, step) in storage.latest_with_smoothing_hint(self.PERIOD).items():
                    self._board.add_scalar(name, value, step)
            except OSError as error:
                raise UserError(f"Cannot write {folder.metrics_file}: {error.strerror}.") from error
        storage.latest().clear()

    def _log(self) -> None:
        trainer, seconds = self.trainer, float(np.median(self._seconds))
        self._seconds.clear()
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss  # Bytes on macOS, else KiB.
        megabytes = peak / (2**20 if sys.platform == "darwin" else 2**10)
        trainer.storage.put_scalar("peak_host_mb", round(megabytes), smoothing_hint=False)
        end = min(trainer.burn_in, trainer.max_iter) if trainer.iter < trainer.burn_in else None
        left = timedelta(seconds=round(seconds * ((end or trainer.max_iter) - trainer.done)))
        logger.info(
            "%s %d/%d  loss %.3f  %.2f s/iteration  %s left in this phase",
            trainer.phase,
            trainer.done,
            trainer.max_iter,
            trainer.storage.history("total_loss").median(self.PERIOD),
            seconds,
            left,
        )
