"""The source's and the target's batch for any iteration, in the view that its phase uses."""

import logging
from collections.abc import Iterator
from dataclasses import replace

from detectron2.config import CfgNode

from class_dist.data.dataset import Dataset, Record, objects
from class_dist.data.loaders import View, training_batches
from class_dist.data.views import Views
from class_dist.errors import UserError
from class_dist.seeds import derive_seed

logger = logging.getLogger(__name__)


class Feed:
    """One dataset's batches. Workers load ahead for as long as iterations come in order."""

    def __init__(self, cfg: CfgNode, dataset: Dataset, side: str, batch_size: int) -> None:
        if dataset.labelled and cfg.DATALOADER.FILTER_EMPTY_ANNOTATIONS:
            dataset = _with_objects(dataset)
        self._cfg, self._dataset, self._side, self._batch_size = cfg, dataset, side, batch_size
        self._batches: Iterator[list[Record]] | None = None
        self._next, self.labelled = -1, dataset.labelled

    def batch(self, iteration: int) -> list[Record]:
        cfg, burn_in = self._cfg, self._cfg.SEMISUPNET.BURN_UP_STEP
        if self._batches is None or iteration != self._next or iteration == burn_in:
            views = Views.from_config(cfg)
            view: View = views.weak if iteration < burn_in else views.strong
            repeated = cfg.DATALOADER.SAMPLER_TRAIN == "RepeatFactorTrainingSampler"
            both = self._side == "source" and cfg.CLASS_DIST.SOURCE_VIEWS == "both"
            self._batches = training_batches(
                self._dataset.records,
                views.weak_and_strong if both or not self._dataset.labelled else view,
                batch_size=self._batch_size,
                steps=range(iteration, cfg.SOLVER.MAX_ITER),
                seed=derive_seed(cfg.SEED, self._side),
                workers=cfg.DATALOADER.NUM_WORKERS,
                repeat_threshold=cfg.DATALOADER.REPEAT_THRESHOLD * repeated,
            )
        self._next = iteration + 1
        return next(self._batches)

    def close(self) -> None:
        self._batches = None  # Dropping the loader ends its workers.


def _with_objects(dataset: Dataset) -> Dataset:
    records = [record for record in dataset.records if objects(record)]
    if not records:
        raise UserError(f"{dataset.name} has no boxes of {', '.join(dataset.classes)}.")
    if empty := len(dataset.records) - len(records):
        logger.info("%s: %d images without objects are not trained on.", dataset.name, empty)
    return replace(dataset, records=records)
