"""Batches for training and inference.

A training batch depends on the seed and the iteration alone: not on the number of workers, nor on
where the run last stopped.
"""

import gc
import logging
import signal
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from detectron2.data import DatasetFromList
from detectron2.data.samplers import RepeatFactorTrainingSampler
from detectron2.utils import comm
from detectron2.utils.logger import log_first_n
from torch.utils import data

from class_dist.data.dataset import Record, objects
from class_dist.data.images import UnreadableImage
from class_dist.errors import UserError
from class_dist.seeds import derive_seed

View = Callable[[Record], Record]
_MOST_FAILURES_IN_A_ROW = 50


class _Viewed(data.Dataset[Record | None]):
    """Views of records, with None for an image that has gone bad since it was checked."""

    def __init__(self, records: list[Record], view: View) -> None:
        # One shared buffer: a list of dicts would be copied into every worker, page by page.
        self.records, self.view = DatasetFromList(records, copy=False), view

    def __getitem__(self, index: int) -> Record | None:
        try:
            return self.view(self.records[index])
        except UnreadableImage as error:
            message = f"Skipping an image that can no longer be read: {error}"
            log_first_n(logging.WARNING, message, name=__name__, key="message")
            return None


class _Stream(_Viewed):
    """Position p of an endless sequence of shuffled epochs. Each has a record `repeats` times."""

    def __init__(self, records: list[Record], view: View, seed: int, repeats: np.ndarray) -> None:
        super().__init__(records, view)
        self.seed, self._epoch, self._order = seed, -1, np.arange(0)
        self._ends = repeats.cumsum()

    def __getitem__(self, position: int) -> Record | None:
        length = int(self._ends[-1])
        epoch, offset = divmod(position, length)
        if epoch != self._epoch:
            shuffler = np.random.default_rng([self.seed, epoch])
            points = (shuffler.permutation(length) + shuffler.random()) * (self._ends[-1] / length)
            self._epoch, self._order = epoch, self._ends.searchsorted(points, side="right")
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(derive_seed(self.seed, position))
            for skip in range(_MOST_FAILURES_IN_A_ROW):
                sample = super().__getitem__(self._order[(offset + skip) % len(self._order)])
                if sample is not None:
                    return sample
        return None


def _start_worker(worker: int) -> None:
    gc.freeze()  # A collection would write to, and so copy, every record that the trainer holds.
    # Ctrl-C and job schedulers signal every process, and a dead worker would abort the save.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)


def _batches(samples: _Viewed, indices: Iterable[Any], workers: int) -> Iterator[list[Any]]:
    yield from data.DataLoader(
        samples,
        batch_sampler=indices,
        num_workers=workers,
        collate_fn=list,
        pin_memory=torch.cuda.is_initialized(),
        worker_init_fn=_start_worker,
        generator=torch.Generator(),  # Else starting a loader would draw from the model's.
    )


def _repeats(records: list[Record], threshold: float) -> np.ndarray:
    """LVIS's repeat factors: √(threshold / the share of images that hold its rarest class)."""
    if not threshold:
        return np.ones(len(records))
    held = [{"annotations": objects(record)} for record in records]
    factors = RepeatFactorTrainingSampler.repeat_factors_from_category_frequency(held, threshold)
    return factors.double().numpy()


def training_batches(
    records: list[Record],
    view: View,
    *,
    batch_size: int,
    steps: range,
    seed: int,
    workers: int,
    repeat_threshold: float = 0.0,
) -> Iterator[list[Record]]:
    """This process's share of the batch of `batch_size` images at each of `steps`."""
    rank, processes = comm.get_rank(), comm.get_world_size()
    positions = (range(s * batch_size + rank, (s + 1) * batch_size, processes) for s in steps)
    stream = _Stream(records, view, seed, _repeats(records, repeat_threshold))
    for batch in _batches(stream, positions, workers):
        if None in batch:
            raise UserError(
                f"{_MOST_FAILURES_IN_A_ROW} images in a row cannot be read; the log names them. "
                "Restore the data, then continue with --resume."
            )
        yield batch


def inference_batches(
    records: Sequence[Record], view: View, workers: int
) -> Iterator[list[Record]]:
    """This process's share of `records`, singly, because padding would change the detections."""
    share = list(records[comm.get_rank() :: comm.get_world_size()])
    if share:
        batches = _batches(_Viewed(share, view), ([i] for i in range(len(share))), workers)
        yield from (batch for batch in batches if batch[0] is not None)
