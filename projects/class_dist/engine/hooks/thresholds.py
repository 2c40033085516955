"""Keeping the per-class thresholds up to date."""

import logging
import math

import numpy as np

from class_dist.engine.hooks.base import Hook
from class_dist.engine.scoring import test_view_batches
from class_dist.report.tables import class_table
from class_dist.seeds import derive_seed

logger = logging.getLogger(__name__)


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
