"""Checkpoint files: ours, Detectron2's and the model zoo's. Reading one runs none of its code."""

import codecs
import io
import pickle
import re
import zipfile
from collections import OrderedDict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from detectron2.utils.file_io import PathManager
from safetensors import SafetensorError
from safetensors.torch import load_file

from class_dist.errors import UserError
from class_dist.files import atomic_write, reading

FORMAT_VERSION = 1
# Adaptive Teacher's prefixes for the two sets of weights under "model".
STUDENT, TEACHER = _ROLES = "modelStudent.", "modelTeacher."

Checkpoint = dict[str, Any]
Weights = dict[str, torch.Tensor]

# All that a pickle of plain arrays refers to, under the names that NumPy 1 and 2 write.
_ARRAY_PARTS: dict[str, Any] = {
    "numpy.ndarray": np.ndarray,
    "numpy.dtype": np.dtype,
    "collections.OrderedDict": OrderedDict,
    "_codecs.encode": codecs.encode,
    **{
        f"numpy.{core}.{name}": part
        for core in ("core", "_core")
        for name, part in [
            ("multiarray._reconstruct", np.empty(0).__reduce__()[0]),
            ("multiarray.scalar", np.float64(0).__reduce__()[0]),
            ("numeric._frombuffer", np.empty(1).__reduce_ex__(5)[0]),
        ]
    },
}
_NUMBER_TYPES = [type(np.dtype(code)) for code in ("f4", "f8", "i4", "i8")]


class _ArrayUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if f"{module}.{name}" not in _ARRAY_PARTS:
            raise pickle.UnpicklingError(f"it refers to {module}.{name}")
        return _ARRAY_PARTS[f"{module}.{name}"]


def write_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    write_tensors(path, {"format_version": FORMAT_VERSION} | checkpoint)


def write_tensors(path: Path, content: dict[str, Any]) -> None:
    # Through memory, because torch.save reports a full disk as an internal error.
    buffer = io.BytesIO()
    torch.save(content, buffer)
    with atomic_write(path) as file:
        file.write(buffer.getbuffer())


def read_checkpoint(location: str | Path, mapped: bool = False) -> Checkpoint:
    """With the tensors under "model". `location` may be a URL, `detectron2://` too.

    If `mapped`, tensors are read only when used, and must be copied to outlast the file.
    """
    with reading(location):
        path = Path(PathManager.get_local_path(str(location))).expanduser()
        try:
            content = _deserialise(path, mapped)
        except (pickle.UnpicklingError, RuntimeError, EOFError, SafetensorError) as error:
            raise UserError(
                f"{location} is damaged, or is not a checkpoint of plain tensors and numbers. "
                "class-dist never runs the code that a pickle can hold."
            ) from error
        if content.get("format_version", FORMAT_VERSION) > FORMAT_VERSION:
            raise UserError(f"A newer class-dist wrote {location}. Upgrade to read it.")
        if "model" not in content:
            content = {"model": content.get("blobs", content)}
            if path.suffix == ".pkl":  # Caffe2's names, as in the zoo's ImageNet backbones.
                content |= {"__author__": "Caffe2", "matching_heuristics": True}
        content["model"] = {
            # DistributedDataParallel puts its name into those of the model that it wraps.
            re.sub(r"^(model[A-Z]\w+\.)?module\.", r"\1", name): (
                torch.tensor(value) if isinstance(value, np.ndarray) else value
            )
            for name, value in content["model"].items()
            if isinstance(value, np.ndarray | torch.Tensor) and not name.endswith("_momentum")
        }
    _drop_untrained_teacher(content["model"])
    return content


def _drop_untrained_teacher(weights: Weights) -> None:
    """During burn-in Adaptive Teacher saves a random teacher, whose class biases are still 0."""
    biases = [weights.get(f"{role}roi_heads.box_predictor.cls_score.bias") for role in _ROLES]
    if [bias is not None and bool(bias.any()) for bias in biases] == [True, False]:
        for name in [name for name in weights if name.startswith(TEACHER)]:
            del weights[name]


def _deserialise(path: Path, mapped: bool) -> Any:
    if path.suffix == ".safetensors":
        return load_file(path)
    if path.suffix == ".pkl":
        with path.open("rb") as file:
            return _ArrayUnpickler(file, encoding="latin1").load()
    # Detectron2's schedulers and hooks leave NumPy scalars in otherwise plain checkpoints.
    named = [(part, name) for name, part in _ARRAY_PARTS.items() if name.startswith("numpy")]
    with torch.serialization.safe_globals([*named, *_NUMBER_TYPES]):
        return torch.load(path, "cpu", weights_only=True, mmap=mapped and zipfile.is_zipfile(path))


def weights_under(checkpoint: Checkpoint, prefix: str) -> Weights:
    tensors = checkpoint["model"].items()
    return {name.removeprefix(prefix): value for name, value in tensors if name.startswith(prefix)}


def detector_weights(checkpoint: Checkpoint) -> Weights:
    """The teacher's, else the student's, else those of a plain model."""
    parts = (weights_under(checkpoint, prefix) for prefix in (TEACHER, STUDENT, ""))
    return next(filter(None, parts), {})
