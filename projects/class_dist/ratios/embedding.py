"""CLIP embeddings of images and prompts, cached by model and input."""

import logging
import os
from collections.abc import Callable, Sequence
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
_BATCH = 32


class Embedder:
    """PyTorch and CLIP are imported only for what the cache lacks, so a repeat is immediate."""

    def __init__(self, weights: str = CLIP_WEIGHTS, device: str = "auto") -> None:
        self.weights, self.device = weights, device
        local = os.path.expanduser(weights)
        self._model_key = file_stamp(local) if os.path.isfile(local) else weights

    def images(self, files: Sequence[str]) -> np.ndarray:
        """(files, dimensions), of unit length."""
        keys = []
        for file in files:
            with reading(file):
                keys.append(f"image|{file_stamp(file)}")
        return self._cached(files, keys, self._encode_images)

    def texts(self, prompts: Sequence[str]) -> np.ndarray:
        return self._cached(prompts, [f"text|{text}" for text in prompts], self._encode_texts)

    def _cached(
        self, inputs: Sequence[str], keys: list[str], encode: Callable[[list[str]], Any]
    ) -> np.ndarray:
        keys = [f"{self._model_key}|{key}" for key in keys]
        with open_cache("clip") as cache:
            vectors = [cache.get(key) for key in keys]
            new = [index for index, vector in enumerate(vectors) if vector is None]
            if len(new) > 100:
                logger.info("Embedding %d images with CLIP. Later runs reuse them.", len(new))
            with tqdm(
                desc="Embedding with CLIP", total=len(new), delay=3, leave=False, disable=None
            ) as progress:
                for start in range(0, len(new), _BATCH):
                    batch = new[start : start + _BATCH]
                    encoded = encode([inputs[index] for index in batch]).cpu().numpy()
                    encoded /= np.linalg.norm(encoded, axis=1, keepdims=True)
                    with cache.transact():
                        for index, vector in zip(batch, encoded, strict=True):
                            vectors[index] = cache[keys[index]] = vector.tobytes()
                    progress.update(len(batch))
        return np.frombuffer(b"".join(vectors), np.float32).reshape(len(keys), -1)

    @cached_property
    def _model(self) -> Any:
        import torch
        from clip.model import build_model

        from class_dist.pretrained import load_pretrained

        if self.device == "auto":
            self.device = "cuda" if torch.cuda.is_available() else "cpu"
        state = load_pretrained(self.weights, "open_clip_model.safetensors")
        with reading(self.weights):
            return build_model(state).float().requires_grad_(False).to(self.device)

    def _encode_images(self, files: list[str]) -> Any:
        import torch
        from clip.clip import _transform

        model = self._model
        preprocess = _transform(model.visual.input_resolution)
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            pixels = list(pool.map(lambda file: preprocess(read_image(file)), files))
        return model.encode_image(torch.stack(pixels).to(self.device))

    def _encode_texts(self, prompts: list[str]) -> Any:
        import clip

        model = self._model
        return model.encode_text(clip.tokenize(prompts, truncate=True).to(self.device))
