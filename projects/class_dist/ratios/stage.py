"""The offline stage: a labelled source and target images in, class ratios out."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np

from class_dist.data.dataset import Dataset, class_indices
from class_dist.errors import UserError
from class_dist.files import read_json, reading
from class_dist.ratios.embedding import Embedder
from class_dist.ratios.estimators import (
    DEFAULT_ESTIMATOR,
    ESTIMATORS,
    estimate_ratios,
    kl_divergence,
    normalised,
)
from class_dist.ratios.prompts import prompts_for

FORMAT_VERSION = 1


@dataclass(frozen=True)
class ClassRatios:
    """The content of class_ratios.json. Both ratios map class names to shares that sum to 1."""

    source: dict[str, float]
    predicted: dict[str, float]  # The ratio to use for the target, wherever it came from.
    estimator: str  # An estimator's name, "source", "true" or "file".
    prompts: list[str] = field(default_factory=list)
    format_version: int = FORMAT_VERSION
    intervals: dict[str, list[float]] = field(default_factory=dict)  # [low, high] for each class.
    # By name, every estimator that came at no extra cost, the chosen one among them.
    alternatives: dict[str, dict[str, float]] = field(default_factory=dict)

    @property
    def oracle(self) -> bool:
        return self.estimator == "true"

    def against(self, truth: Dataset) -> dict[str, dict[str, float]]:
        """The `true` ratio of these classes, and the `kl` from it to each ratio here."""
        true = labelled_ratio(truth.with_classes(list(self.source)))
        guesses = {"source": self.source, "predicted": self.predicted} | self.alternatives
        shares = np.array([*true.values()])
        kl = {name: kl_divergence(shares, np.array([*g.values()])) for name, g in guesses.items()}
        return {"true": true, "kl": kl}

    def to_json(self) -> str:
        return json.dumps(asdict(self), indent=2, ensure_ascii=False) + "\n"


def _named(classes: Sequence[str], counts: np.ndarray) -> dict[str, float]:
    return dict(zip(classes, normalised(counts).tolist(), strict=True))


def labelled_ratio(dataset: Dataset) -> dict[str, float]:
    counts = dataset.counts().sum(axis=0)
    if not counts.any():
        raise UserError(f"{dataset.name} has no boxes of {', '.join(dataset.classes)}.")
    return _named(dataset.classes, counts)


def predict_ratios(
    source: Dataset,
    target: Dataset,
    estimator: str = DEFAULT_ESTIMATOR,
    prompts: Mapping[str, str] | None = None,
    embedder: Embedder | None = None,
) -> ClassRatios:
    """The target's ratio of the source's classes, from the target's images alone."""
    if estimator not in ESTIMATORS:
        raise UserError(f"The estimators are {', '.join(ESTIMATORS)}; not {estimator!r}.")
    source = source.with_classes([name for name, n in source.boxes_per_class().items() if n])
    source_ratio = labelled_ratio(source)
    texts = prompts_for(source.classes, prompts or {})
    if len(source.classes) == 1:
        return ClassRatios(source_ratio, source_ratio, estimator)
    if len(source.records) <= len(source.classes) + 1:
        raise UserError(
            f"{len(source.records)} source images are too few to fit a regression on "
            f"{len(source.classes)} classes. Add images, or train with CLASS_DIST.RATIO source."
        )
    embedder = embedder or Embedder()
    prompt_vectors = embedder.texts(texts)

    def similarities(dataset: Dataset) -> np.ndarray:
        files = [record["file_name"] for record in dataset.records]
        return 100 * (embedder.images(files) @ prompt_vectors.T)

    evidence = similarities(source), source.counts(), similarities(target)
    ratios, intervals = estimate_ratios(*evidence), {}
    if estimator not in ratios:
        from class_dist.ratios.census import take_census  # These two are slow to import.
        from class_dist.ratios.shift import counted_ratio

        ratios[estimator], bounds = counted_ratio(take_census(source, target, embedder), *evidence)
        intervals = dict(zip(source.classes, bounds.tolist(), strict=True))
    named = {name: _named(source.classes, ratios[name]) for name in ESTIMATORS if name in ratios}
    return ClassRatios(
        source_ratio, named[estimator], estimator, texts, intervals=intervals, alternatives=named
    )


def read_ratios(path: Path, source: Dataset) -> ClassRatios:
    """A class_ratios.json, or a plain {class: weight} object, over the classes of `source`."""
    content = read_json(path)
    with reading(path):
        ours = isinstance(content.get("predicted"), dict)
        if ours and content.get("format_version", FORMAT_VERSION) > FORMAT_VERSION:
            raise ValueError("a newer class-dist wrote it.")
        weights = content["predicted"] if ours else content
        places = class_indices(source.classes, list(weights))
        if -1 in places:
            raise ValueError(f"it has no ratio for {source.classes[places.index(-1)]!r}.")
        shares = np.array([float(list(weights.values())[place]) for place in places])
        if (shares < 0).any() or not 0 < shares.sum() < math.inf:
            raise ValueError("ratios are finite, not negative, and not all zero.")
        # A true ratio stays marked, so that passing it on as a file does not hide an oracle.
        estimator = "true" if ours and content.get("estimator") == "true" else "file"
    return ClassRatios(labelled_ratio(source), _named(source.classes, shares), estimator)
