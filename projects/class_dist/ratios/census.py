"""Counting objects in samples of both domains, each image by counters that never learnt from it."""

import hashlib
import io
import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from class_dist.cache import open_cache
from class_dist.data.dataset import Dataset, objects
from class_dist.data.folders import natural_key
from class_dist.ratios.counter import Counter, Examples, cross_fit, joined
from class_dist.ratios.density import PATCHES, density_of, grid_of
from class_dist.ratios.embedding import Embedder, Grid

MAX_IMAGES = 2000  # Of each domain.
_EXAMPLES, _EXAMPLES_PER_IMAGE = 40_000, 100
_FOLDS, _BLOCKS = 3, 12
_VERSION = 3  # Of the counting, for the cache.


class Census(NamedTuple):
    labelled: np.ndarray  # (source images, classes): the objects that the labels give.
    source: np.ndarray  # The same, as counted.
    target: np.ndarray  # (target images, classes), as counted.
    distance: np.ndarray  # The root mean square difference of the two domains' mean patches.


def _sample(dataset: Dataset) -> Dataset:
    """In the order of the files, which keeps a video's frames together."""
    records = sorted(dataset.records, key=lambda record: record["file_name"])
    chosen = np.random.default_rng(0).permutation(len(records))[:MAX_IMAGES]
    records = sorted((records[i] for i in chosen), key=lambda r: natural_key(r["file_name"]))
    return replace(dataset, records=records)


def _views(dataset: Dataset) -> tuple[list[str], list[Grid]]:
    return [r["file_name"] for r in dataset.records], [grid_of(r) for r in dataset.records]


def _examples(source: Dataset, embedder: Embedder) -> Iterator[Examples]:
    """Each image's. Patches on objects are likelier to be drawn, and most so for rare classes."""
    images, rng = len(source.records), np.random.default_rng(0)
    roots = np.sqrt(source.counts().sum(axis=0).clip(1))
    wanted = min(_EXAMPLES, _EXAMPLES_PER_IMAGE * images)
    for record, patches in zip(source.records, embedder.patches(*_views(source)), strict=True):
        mass, peak = density_of(record, len(source.classes))
        share = 0.6 * (mass @ (1 / roots)) / roots.sum() + 0.4 / (images * PATCHES)
        chance = np.minimum(wanted * share, 1)
        drawn = rng.random(len(chance)) < chance
        yield Examples(*(a[drawn].astype(np.float32) for a in (patches, mass, peak, 1 / chance)))


def _counters(source: Dataset, folds: np.ndarray, embedder: Embedder) -> list[Counter]:
    images = list(_examples(source, embedder))
    parts = [joined(list(compress(images, folds == fold))) for fold in range(_FOLDS)]
    return cross_fit(parts, source.counts().sum(axis=0))


def _count(
    dataset: Dataset, counters: Sequence[Counter], embedder: Embedder
) -> tuple[np.ndarray, np.ndarray]:
    """(images, counters, classes), and each image's mean patch."""
    counts, looks = [], []
    for patches in embedder.patches(*_views(dataset)):
        counts.append([counter(patches) for counter in counters])
        looks.append(patches.mean(axis=0))
    return np.array(counts, dtype=float), np.array(looks)


def _census(source: Dataset, target: Dataset, embedder: Embedder) -> Census:
    # Folds are made of blocks, because neighbouring frames of a video are nearly the same image.
    index = np.arange(len(source.records))
    folds = index * min(_BLOCKS, len(index)) // len(index) % _FOLDS
    counters = _counters(source, folds, embedder)
    source_counts, source_looks = _count(source, counters, embedder)
    counts, looks = _count(target, counters, embedder)

    # A target image that is nearly a source image is counted as that one is.
    apart = cdist(source_looks[folds == 0], source_looks[folds != 0]).min(axis=1)
    distances = cdist(looks, source_looks)
    copied = distances.min(axis=1) <= np.median(apart) / 2
    target_counts = counts.mean(axis=1)
    target_counts[copied] = counts[copied, folds[distances.argmin(axis=1)][copied]]
    distance = np.sqrt(np.square(looks.mean(axis=0) - source_looks.mean(axis=0)).mean())
    return Census(source.counts(), source_counts[index, folds], target_counts, distance)


def take_census(source: Dataset, target: Dataset, embedder: Embedder) -> Census:
    """Of the target, this reads the images alone."""
    source, target = _sample(source), _sample(target)
    inputs = [
        [_VERSION, source.classes],
        [[(box["bbox"], box["category_id"]) for box in objects(r)] for r in source.records],
        *(embedder.patch_keys(*_views(dataset)) for dataset in (source, target)),
    ]
    key = hashlib.sha256(json.dumps(inputs).encode()).hexdigest()
    with open_cache("census") as cache:
        if (stored := cache.get(key)) is None:
            np.savez(buffer := io.BytesIO(), **_census(source, target, embedder)._asdict())
            stored = cache[key] = buffer.getvalue()
    return Census(**np.load(io.BytesIO(stored)))
