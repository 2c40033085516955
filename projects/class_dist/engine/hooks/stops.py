"""Stopping safely on a signal."""

import signal
import threading
from collections.abc import Iterator
from typing import Any

from detectron2.utils import comm

from class_dist.data.dataset import Record
from class_dist.engine.hooks.base import Hook
from class_dist.engine.scoring import Batches
from class_dist.errors import Interrupted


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
