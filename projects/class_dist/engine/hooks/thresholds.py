"""Keeping the per-class thresholds up to date."""

import logging
import math
from time import perf_counter

import numpy as np
from detectron2.utils import comm

from class_dist.engine.hooks.base import Hook
from class_dist.engine.scoring import test_view_batches
from class_dist.evaluation.average_precision import Detections
from class_dist.pseudo_labels.snapshots import write_snapshot
from class_dist.pseudo_labels.thresholds import RankedScores, Thresholds
from class_dist.report.tables import class_table
from class_dist.seeds import derive_seed

logger = logging.getLogger(__name__)


class ThresholdUpdates(Hook):
    """Sets the per-class thresholds from the teacher's scores on the target."""

    def before_step(self) -> None:
        trainer, own = self.trainer, self.trainer.cfg.CLASS_DIST
        if not trainer.teacher or own.TARGET_LABELS != "pseudo":
            return
        if (trainer.iter - trainer.burn_in) % own.THRESHOLD_PERIOD:
            return
        began = perf_counter()
        trainer.bank.pool()
        # The bank fills only while the teacher is labelling.
        stale = not trainer.thresholds or not trainer.thresholds.active
        if own.THRESHOLDS == "ratio" and (stale or own.THRESHOLD_SCORES == "pass"):
            self._rescore()
        scores = trainer.bank.ranked(len(trainer.data.classes))
        trainer.thresholds = self._thresholds(scores)
        self._report(trainer.thresholds, scores.images)
        self._snapshot(trainer.iter)
        trainer.storage.put_scalar("pseudo/seconds", perf_counter() - began, smoothing_hint=False)

    def after_step(self) -> None:
        if self.trainer.done == self.trainer.max_iter:
            self.trainer.bank.pool()
            self._snapshot(self.trainer.done)

    def _rescore(self) -> None:
        trainer, own = self.trainer, self.trainer.cfg.CLASS_DIST
        assert trainer.data.target and trainer.teacher
        records = trainer.data.target.records
        order = np.random.default_rng(derive_seed(trainer.cfg.SEED, "thresholds", trainer.iter))
        sample = [records[i] for i in order.permutation(len(records))[: own.THRESHOLD_IMAGES]]
        batches = test_view_batches(trainer.cfg, sample, "Setting thresholds")
        # The bank takes them only once the pass is whole, since a stop in mid-pass saves it.
        found = [
            ({key: value for key, value in view.items() if key != "image"}, detections)
            for batch in trainer.stops.guard(batches)
            for view, detections in zip(batch, trainer.teacher.detect(batch), strict=True)
        ]
        for view, detections in found:
            trainer.bank.add(trainer.iter, view, detections)
        trainer.bank.pool()

    def _thresholds(self, scores: RankedScores) -> Thresholds:
        trainer, own = self.trainer, self.trainer.cfg.CLASS_DIST
        if not trainer.ratios:
            return scores.at_fixed_threshold(trainer.cfg.SEMISUPNET.BBOX_THRESHOLD)
        ratio = np.array([trainer.ratios.predicted.get(name, 0) for name in trainer.data.classes])
        count = trainer.source_objects_per_image
        if own.COUNT == "dynamic":
            cap = min(own.COUNT_CAP * count or math.inf, trainer.cfg.TEST.DETECTIONS_PER_IMAGE)
            count = scores.search_objects_per_image(ratio, own.TAU, own.COUNT_STEP, cap)
        return scores.thresholds(ratio, count, own.RELIABLE_FRACTION)

    def _snapshot(self, iteration: int) -> None:
        trainer = self.trainer
        if comm.is_main_process() and trainer.thresholds and trainer.bank.seen:
            found = {file: Detections.of_rows(rows) for file, rows in trainer.bank.seen}
            write_snapshot(trainer.folder.path, iteration, trainer.thresholds, found)

    def _report(self, found: Thresholds, images: int) -> None:
        trainer = self.trainer
        if found.fixed and not images:
            return  # The teacher has labelled nothing yet.
        # A class without pseudo-labels has an infinite threshold, which JSON cannot hold.
        columns = {
            "threshold": np.minimum(found.keep, 1),
            "reliable_threshold": np.minimum(found.reliable, 1),
            "labels_per_image": np.divide(found.labels, max(images, 1)),
        }
        table = {t: dict(zip(trainer.data.classes, c, strict=True)) for t, c in columns.items()}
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
