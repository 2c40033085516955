"""A trained detector, outside training."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby, islice
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from PIL import Image

from class_dist.data.dataset import Record
from class_dist.data.images import read_image
from class_dist.data.views import Views
from class_dist.engine.models import load_models
from class_dist.engine.run_folder import RunFolder
from class_dist.errors import UserError
from class_dist.evaluation.average_precision import Detections
from class_dist.evaluation.evaluator import as_detections
from class_dist.settings import load_config, resolved

logger = logging.getLogger(__name__)

T = TypeVar("T")
Picture = str | Path | Image.Image | np.ndarray
_LOAD_AHEAD = 16
# In one batch. On a CPU, the feature maps of more would fall out of the cache.
_PIXELS = {"cpu": 600_000, "cuda": 8_000_000}


class Detector:
    """The weights that a run's evaluation scores, or those of one checkpoint.

    Args:
        run: a run folder, ours or Adaptive Teacher's, or a checkpoint.
        config_file: by default the config.yaml of the run, or the one beside the checkpoint.
        overrides: KEY, VALUE pairs of settings.
        fast: use bfloat16 where the hardware has it, which moves scores a little.

    Attributes:
        classes: the names that `Detections.classes` index.
        weights: which checkpoint and which of its models, in words.
        mark: "supervised" or "oracle", if target labels steered the run.
    """

    def __init__(
        self,
        run: str | Path,
        config_file: str | Path | None = None,
        overrides: Sequence[Any] = (),
        fast: bool = False,
    ) -> None:
        run = Path(run).expanduser()
        checkpoint = RunFolder(run).chosen_checkpoint() if run.is_dir() else run
        if not checkpoint or not checkpoint.is_file():
            raise UserError(f"{run} is not a checkpoint, or a run folder that has one.")
        config_file = config_file or checkpoint.parent / "config.yaml"
        if not Path(config_file).exists():
            raise UserError(f"There is no {config_file}. Give the model's with --config-file.")
        # The run's own device need not exist here.
        self.cfg = resolved(load_config(config_file, ["MODEL.DEVICE", "auto", *overrides]))
        models, self.classes, self.mark = load_models(self.cfg, checkpoint, most=1)
        ((role, self.model),) = models.items()
        if fast:
            self.model.precision, self.model.predicts_exactly = "auto", False
        self.weights = f"the {role} in {checkpoint}"
        self._views = Views.from_config(self.cfg)
        logger.info("Weights: %s.", self.weights)

    def __call__(self, image: Picture) -> Detections:
        """The detections on a file, a Pillow image or an RGB array, in its own pixels."""
        return next(self.detect([image]))

    def detect(self, images: Iterable[Picture]) -> Iterator[Detections]:
        """Each image's detections, in order. It holds only a few images at a time."""
        # Only views of one size share a batch, because padding would change the detections.
        for shape, views in groupby(self._loaded(images), lambda view: view["image"].shape):
            size = max(1, _PIXELS.get(self.model.device.type, 0) // (shape[1] * shape[2]))
            for batch in _chunks(views, size):
                with torch.inference_mode():
                    outputs = self.model(batch)
                yield from (as_detections(output["instances"]) for output in outputs)

    def _loaded(self, images: Iterable[Picture]) -> Iterator[Record]:
        """Threads decode the next images while the model runs on these."""
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            ready: Iterable[Record] = ()
            for chunk in _chunks(images, _LOAD_AHEAD):
                loading = pool.map(self._view, chunk)
                yield from ready
                ready = loading
            yield from ready

    def _view(self, image: Picture) -> Record:
        if isinstance(image, str | Path):
            image = read_image(str(image))
        elif isinstance(image, np.ndarray):
            image = Image.fromarray(image)
        return self._views.test_of(image if image.mode == "RGB" else image.convert("RGB"))


def _chunks(items: Iterable[T], size: int) -> Iterator[list[T]]:
    items = iter(items)
    while chunk := list(islice(items, size)):
        yield chunk
