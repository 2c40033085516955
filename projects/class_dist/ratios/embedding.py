"""CLIP's embeddings of images and prompts, and DINOv2's of patches, cached by model and input."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any

import numpy as np
from tqdm import tqdm

from class_dist.cache import file_stamp, open_cache
from class_dist.data.images import read_image
from class_dist.files import reading

logger = logging.getLogger(__name__)

CLIP_WEIGHTS = "timm/vit_base_patch32_clip_224.openai"  # OpenAI's ViT-B/32.
DINO_WEIGHTS = "facebook/dinov2-small"
Grid = tuple[int, int]  # Rows and columns of patches.
_BATCH = 16
PATCH_STEP = 0.1  # Patches are stored in 8 bits. Their values have variance 1.


def quantised(patches: Any) -> Any:
    """A tensor of patches as 8-bit multiples of PATCH_STEP."""
    return (patches / PATCH_STEP).round().clamp(-127, 127).char()


def _weights_key(weights: str) -> str:
    local = os.path.expanduser(weights)
    return file_stamp(local) if os.path.isfile(local) else weights


def _stamp(file: str) -> str:
    with reading(file):
        return file_stamp(file)


def _cached(
    model: str, keys: Sequence[str], encode: Callable[[list[int]], Iterable[Any]]
) -> Iterator[bytes]:
    """Each key's value. `encode` makes the tensors that are missing, given their places."""
    title, announced = f"Embedding with {model}", False
    progress = tqdm(desc=title, total=len(keys), delay=3, leave=False, disable=None)
    with open_cache(model.lower()) as cache, progress:
        for start in range(0, len(keys), _BATCH):
            batch = {i: cache.get(key) for i, key in enumerate(keys[start : start + _BATCH], start)}
            if new := [index for index, value in batch.items() if value is None]:
                if not announced and len(keys) - start > 100:
                    announced = True
                    logger.info("%s. Later runs reuse the result.", title)
                tensors = list(encode(new))
                with cache.transact():
                    for index, tensor in zip(new, tensors, strict=True):
                        batch[index] = cache[keys[index]] = tensor.cpu().numpy().tobytes()
            progress.update(len(batch))
            yield from batch.values()


def _vectors(keys: Sequence[str], encode: Callable[[list[int]], Any]) -> np.ndarray:
    vectors = bytearray()
    for vector in _cached("CLIP", keys, encode):
        vectors += vector
    return np.frombuffer(vectors, np.float32).reshape(len(keys), -1)


def _in_threads(prepare: Callable[[int], Any], places: list[int]) -> list[Any]:
    import torch

    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        return list(pool.map(prepare, places))


class Embedder:
    """PyTorch and a model are loaded only for what the cache lacks, so a repeat is immediate."""

    def __init__(
        self, weights: str = CLIP_WEIGHTS, device: str = "auto", dino_weights: str = DINO_WEIGHTS
    ) -> None:
        self.weights, self.device, self.dino_weights = weights, device, dino_weights

    def images(self, files: Sequence[str]) -> np.ndarray:
        """(files, dimensions), of unit length."""

        def encode(places: list[int]) -> Any:
            clip = self._clip
            return clip.images(_in_threads(lambda i: clip.pixels(read_image(files[i])), places))

        return _vectors(self.image_keys(files), encode)

    def image_keys(self, files: Sequence[str]) -> list[str]:
        model = _weights_key(self.weights)
        return [f"{model}|image|{_stamp(file)}" for file in files]

    def texts(self, prompts: Sequence[str]) -> np.ndarray:
        keys = [f"{_weights_key(self.weights)}|text|{text}" for text in prompts]
        return _vectors(keys, lambda places: self._clip.texts([prompts[i] for i in places]))

    def patch_keys(self, files: Sequence[str], grids: Sequence[Grid]) -> list[str]:
        """For each file, a text that changes whenever its patches would."""
        model = _weights_key(self.dino_weights)
        return [f"{model}|{grid}|{_stamp(file)}" for file, grid in zip(files, grids, strict=True)]

    def patches(self, files: Sequence[str], grids: Sequence[Grid]) -> Iterator[np.ndarray]:
        """Each file's (patches, dimensions), row by row."""

        def encode(places: list[int]) -> Iterator[Any]:
            dino = self._dino
            for image in _in_threads(lambda i: dino.pixels(read_image(files[i]), grids[i]), places):
                yield quantised(dino.patches(image))

        stored = _cached("DINOv2", self.patch_keys(files, grids), encode)
        for value, (rows, columns) in zip(stored, grids, strict=True):
            yield np.frombuffer(value, np.int8).reshape(rows * columns, -1) * np.float32(PATCH_STEP)

    @cached_property
    def _clip(self) -> Any:
        from class_dist.ratios.clip_model import Clip

        return self._load(Clip, self.weights, "open_clip_model.safetensors")

    @cached_property
    def _dino(self) -> Any:
        from class_dist.ratios.dinov2 import Dinov2

        return self._load(Dinov2, self.dino_weights, "model.safetensors")

    def _load(self, model: type, weights: str, filename: str) -> Any:
        import torch

        from class_dist.pretrained import load_pretrained

        fastest = "cuda" if torch.cuda.is_available() else "cpu"
        state = load_pretrained(weights, filename)
        with reading(weights):
            return model(state, torch.device(fastest if self.device == "auto" else self.device))
