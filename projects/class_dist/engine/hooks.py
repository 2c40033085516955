"""The trainer's side jobs."""

import logging
import math
import signal
import threading
from collections.abc import Iterator
from datetime import timedelta
from functools import partial
from time import perf_counter
from typing import TYPE_CHECKING, Any

import numpy as np
from detectron2.engine import HookBase
from detectron2.utils import comm
from detectron2.utils.events import JSONWriter
from fvcore.common.history_buffer import HistoryBuffer

from class_dist.data.dataset import Record
from class_dist.engine.scoring import Batches, test_view_batches
from class_dist.errors import Interrupted, UserError
from class_dist.report.tables import class_table
from class_dist.seeds import derive_seed

if TYPE_CHECKING:
    from class_dist.engine.trainer import ClassDistTrainer

logger = logging.getLogger(__name__)


class Hook(HookBase):
    trainer: "ClassDistTrainer"

    def every(self, period: int) -> bool:
        """Whether the iterations done end a period, the burn-in or the run."""
        done = self.trainer.done
        periodic = period > 0 and done % period == 0
        return periodic or done in (self.trainer.burn_in, self.trainer.max_iter)


class ThresholdUpdates(Hook):
    """Sets the per-class thresholds from the teacher's scores on a sample of the target."""

    def before_step(self) -> None:
        trainer, own = self.trainer, self.trainer.cfg.CLASS_DIST
        if not trainer.teacher or not trainer.ratios or not trainer.data.target:
            return
        if (trainer.iter - trainer.burn_in) % own.THRESHOLD_PERIOD:
            return
        records = trainer.data.target.records
        order = np.random.default_rng(derive_seed(trainer.cfg.SEED, "thresholds", trainer.iter))
        sample = [records[i] for i in order.permutation(len(records))[: own.THRESHOLD_IMAGES]]
        batches = test_view_batches(trainer.cfg, sample, "Setting thresholds")
        scores = trainer.teacher.rank_scores(trainer.stops.guard(batches), own.MIN_THRESHOLD)

        ratio = np.array([trainer.ratios.predicted[name] for name in trainer.data.classes])
        count = trainer.source_objects_per_image
        if own.COUNT == "dynamic":
            cap = min(own.COUNT_CAP * count or math.inf, trainer.cfg.TEST.DETECTIONS_PER_IMAGE)
            count = scores.search_objects_per_image(ratio, own.TAU, own.COUNT_STEP, cap)
        trainer.thresholds = scores.thresholds(ratio, count, own.RELIABLE_FRACTION)
        self._report(scores.images)

    def _report(self, images: int) -> None:
        trainer, found = self.trainer, self.trainer.thresholds
        assert found is not None
        columns = {
            "threshold": found.keep,
            "reliable_threshold": found.reliable,
            "labels_per_image": [labels / max(images, 1) for labels in found.labels],
        }
        # A class without pseudo-labels has an infinite threshold, which JSON cannot hold.
        table = {
            title: {name: min(v, 1.0) for name, v in zip(trainer.data.classes, values, strict=True)}
            if "threshold" in title
            else dict(zip(trainer.data.classes, values, strict=True))
            for title, values in columns.items()
        }
        scalars = {f"{t}/{name}": v for t, column in table.items() for name, v in column.items()}
        scalars |= {"objects_per_image": found.objects_per_image, "mean_score": found.mean_score}
        trainer.storage.put_scalars(
            smoothing_hint=False, **{f"pseudo/{key}": value for key, value in scalars.items()}
        )
        if found.active:
            logger.info(
                "Thresholds at iteration %d: %.1f objects per image, mean score %.2f\n%s",
                trainer.iter,
                found.objects_per_image,
                found.mean_score,
                class_table(table),
            )
        else:
            logger.warning(
                "The target loss is off until the next threshold update: on the target, not even "
                "the teacher's best detections qualify (CLASS_DIST.TAU is %g), and training on "
                "none would teach that it is empty. A longer burn-in or a lower TAU helps.",
                trainer.cfg.CLASS_DIST.TAU,
            )


class Progress(Hook):
    """Writes metrics.json, and a line of the log every few iterations."""

    PERIOD = 20

    def before_train(self) -> None:
        # Detectron2 would keep a million values of each scalar.
        self.trainer.storage.histories().default_factory = partial(HistoryBuffer, 1000)
        self._seconds: list[float] = []

    def before_step(self) -> None:
        self._began = perf_counter()

    def after_step(self) -> None:
        trainer = self.trainer
        self._seconds.append(perf_counter() - self._began)
        trainer.storage.put_scalar("time", self._seconds[-1])
        # New thresholds are written at once: the next update would replace them.
        fresh = trainer.storage.latest().get("pseudo/mean_score", (0, -1))[1] == trainer.iter
        if self.every(self.PERIOD):
            self._log()
        if self.every(self.PERIOD) or fresh:
            self.write()

    def write(self) -> None:
        """Append the scalars of the current iteration."""
        storage, folder = self.trainer.storage, self.trainer.folder
        if comm.is_main_process():
            try:
                writer = JSONWriter(str(folder.metrics_file))
                writer.write()
                writer.close()
            except OSError as error:
                raise UserError(f"Cannot write {folder.metrics_file}: {error.strerror}.") from error
        storage.latest().clear()

    def _log(self) -> None:
        trainer, seconds = self.trainer, float(np.median(self._seconds))
        self._seconds.clear()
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


class Stops(Hook):
    """Turns SIGTERM and Ctrl-C into a checkpoint and then a stop, agreed among the processes."""

    def __init__(self) -> None:
        self._signal = 0
        self._previous: dict[int, Any] = {}

    def before_train(self) -> None:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                self._previous[number] = signal.signal(number, self._note)

    def _note(self, number: int, frame: object) -> None:
        self._signal = number

    def after_step(self) -> None:
        if number := max(comm.all_gather(self._signal)):
            self.trainer.save()
            comm.synchronize()
            raise Interrupted(
                number, f"Stopped after {self.trainer.done} iterations. Continue with --resume."
            )

    def guard(self, batches: Batches) -> Iterator[list[Record]]:
        """`batches`, cut short by a stop: a scheduler will not wait for a pass over a dataset."""
        for batch in batches:
            if self._signal:
                break
            yield batch
        self.after_step()

    def after_train(self) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, handler)
