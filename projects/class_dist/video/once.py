"""Vanilla self-training in a run: the detector that ends burn-in labels the target, once."""

import logging
from dataclasses import asdict, replace

import torch
from detectron2.evaluation.evaluator import inference_context
from detectron2.utils import comm

from class_dist.data.dataset import Dataset
from class_dist.data.loading import load_dataset
from class_dist.engine.hooks.base import Hook
from class_dist.engine.run_data import load_target_truth
from class_dist.engine.scoring import test_view_batches
from class_dist.errors import UserError
from class_dist.video import labels
from class_dist.video.counting import Line
from class_dist.video.evaluator import Collector, per_clip
from class_dist.video.metrics import Scorer
from class_dist.video.settings import Tracker, write_record
from class_dist.video.tuning import tune

logger = logging.getLogger(__name__)

LABELS, REPORT = "target_labels", "target_labels_report.json"


class LabelOnce(Hook):
    """The labels are stored in the run's folder, and are read from there, also on resuming."""

    def before_train(self) -> None:
        assert self.trainer.data.target is not None
        self._target, self._taught = self.trainer.data.target, False
        if self.trainer.cfg.CLASS_DIST.ONCE.REFINE:
            labels.require_clips(self._target)

    def before_step(self) -> None:
        trainer = self.trainer
        if self._taught or trainer.iter < trainer.burn_in:
            return
        if trainer.iter == trainer.burn_in:
            self._label()
            comm.synchronize()
        stored = load_dataset(trainer.folder.path / LABELS).with_classes(trainer.data.classes)
        if stored.counts().any():
            trainer.teach(stored)
        else:
            logger.warning("No label reaches CLASS_DIST.ONCE.SCORE, so the target loss is off.")
        self._taught = True

    def _label(self) -> None:
        trainer, once = self.trainer, self.trainer.cfg.CLASS_DIST.ONCE
        target = replace(self._target, classes=trainer.data.classes)
        tracker = replace(Tracker.from_config(trainer.cfg), score=once.SCORE)
        if once.REFINE and once.TUNE_TO:
            tracker = self._tuned(tracker, once.TUNE_TO)
        found = self._detect(target, once.SCORE)
        if not comm.is_main_process():
            return
        versions = labels.versions(target, found, tracker, once.REFINE)
        folder, labeller = trainer.folder.path / LABELS, "the detector at the end of burn-in"
        labels.store(folder, target, versions, labeller, trainer.mark, copy=False)
        # Only now that the labels are fixed is the truth read.
        try:
            report = labels.report(target, versions, load_target_truth(trainer.cfg, target.classes))
        except UserError as error:
            logger.warning("%s", error)
            report = labels.report(target, versions, None)
        write_record(trainer.folder.path / REPORT, {"labels": report, "tracker": asdict(tracker)})
        for name, values in report.items():
            shown = "  ".join(f"{key} {round(v, 1)}" for key, v in values.items() if v is not None)
            logger.info("The target's labels, %s: %s", name, shown)

    def _tuned(self, tracker: Tracker, metric: str) -> Tracker:
        own, scored = self.trainer.cfg.CLASS_DIST, self.trainer.data.scored
        clips = [
            data for prefix, data in scored.items() if prefix.startswith("val/") and data.clips
        ]
        if not clips:
            logger.info("DATASETS.VAL has no clips to tune on: refining with CLASS_DIST.TRACKER.")
            return tracker
        scorer = Scorer.of_dataset(clips[0], Line.parse(own.COUNTING_LINE), dict(own.RENAME))
        detections = per_clip(clips[0], self._detect(clips[0], tracker.score))
        return tune(scorer, detections, clips[0].classes, metric, tracker, fixed=["score"])[0]

    @torch.no_grad()
    def _detect(self, dataset: Dataset, least_score: float) -> labels.Labels:
        trainer, collector = self.trainer, Collector(least_score)
        batches = test_view_batches(trainer.cfg, dataset.records, "Labelling")
        with inference_context(trainer.model):
            for batch in trainer.stops.guard(batches):
                collector.process(batch, trainer.model(batch))
        return collector.gathered()
