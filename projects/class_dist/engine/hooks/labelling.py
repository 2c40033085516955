"""Training the labeller when burn-in ends, and learning its labels of the target from there on."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
from detectron2.config import CfgNode
from detectron2.utils import comm

from class_dist.data.dataset import Record
from class_dist.engine.hooks.thresholds import ThresholdUpdates
from class_dist.engine.labeller import labeller_config, richest
from class_dist.engine.run_data import RunData
from class_dist.engine.scoring import detect_quickly, test_view_batches
from class_dist.evaluation.average_precision import Detections
from class_dist.pseudo_labels.certain import annotations
from class_dist.pseudo_labels.snapshots import read_detections, write_detections, write_snapshot
from class_dist.pseudo_labels.thresholds import RankedScores
from class_dist.seeds import derive_seed

logger = logging.getLogger(__name__)


class Labelling(ThresholdUpdates):
    """Sets thresholds once, from the labeller's scores. Its detections are kept for resuming."""

    def before_train(self) -> None:
        self._taught = False

    def after_step(self) -> None:
        pass

    def before_step(self) -> None:
        trainer, own = self.trainer, self.trainer.cfg.CLASS_DIST
        if self._taught or trainer.iter < trainer.burn_in:
            return
        assert trainer.data.target
        self._taught, records = True, self._needed(trainer.data.target.records)
        found = self._detections(labeller_config(trainer.cfg), records)
        floor = own.LABELLER.MIN_THRESHOLD
        scores = RankedScores.of(list(found.values()), len(trainer.data.classes), floor)
        # Every label is a hard one.
        thresholds = replace(levels := self._thresholds(scores), reliable=levels.keep)
        if trainer.iter == trainer.burn_in:
            self._report(thresholds, scores.images)
            if comm.is_main_process():
                write_snapshot(trainer.folder.path, trainer.iter, thresholds, found)
        keep = np.array(thresholds.keep)
        labelled = [
            record | {"annotations": annotations(each, keep, own.LABELLER.DOUBT)}
            for record in records
            if (each := found.get(record["file_name"]))
        ]
        if thresholds.active:
            trainer.teach(replace(trainer.data.target, records=labelled, labelled=True))

    def _needed(self, records: list[Record]) -> list[Record]:
        """No more images than training will see."""
        trainer = self.trainer
        most = (trainer.max_iter - trainer.burn_in) * trainer.cfg.SOLVER.IMG_PER_BATCH_UNLABEL
        order = np.random.default_rng(derive_seed(trainer.cfg.SEED, "labeller"))
        return [records[index] for index in sorted(order.permutation(len(records))[:most])]

    def _detections(self, cfg: CfgNode, records: list[Record]) -> dict[str, Detections]:
        trainer = self.trainer
        logger.info("The labeller is a run of its own, in %s.", cfg.OUTPUT_DIR)
        source = richest(trainer.data.source, cfg.CLASS_DIST.LABELLER.IMAGES)
        labeller = trainer.__class__(cfg, RunData(source, None, {}, trainer.data.added))
        labeller.resume_or_load(resume=True)
        labeller.train()
        store = Path(cfg.OUTPUT_DIR) / f"detections_{labeller.done}.json"
        known = comm.all_gather(
            read_detections(store) if comm.is_main_process() and store.exists() else {}
        )[0]
        if new := [record for record in records if record["file_name"] not in known]:
            model, floor = labeller.model.eval(), trainer.cfg.CLASS_DIST.MIN_THRESHOLD
            batches = trainer.stops.guard(test_view_batches(cfg, new, "Labelling the target"))
            own = {
                view["file_name"]: detect_quickly(model, view).over(floor) for (view,) in batches
            }
            known |= {
                file: found for share in comm.all_gather(own) for file, found in share.items()
            }
            if comm.is_main_process():
                write_detections(store, known)
            comm.synchronize()
            known = read_detections(store)  # As rounded there, so that a resumed run is the same.
        return {r["file_name"]: known[r["file_name"]] for r in records if r["file_name"] in known}
