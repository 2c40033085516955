"""Every estimator on several pairs of labelled datasets: the paper's class-ratio figures."""

import json
import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from class_dist.data.dataset import Dataset, class_indices, distinct_classes
from class_dist.data.loading import load_dataset
from class_dist.errors import UserError
from class_dist.files import atomic_write, write_text
from class_dist.ratios.embedding import Embedder
from class_dist.ratios.stage import FORMAT_VERSION, predict_ratios
from class_dist.report.plots import bars

logger = logging.getLogger(__name__)

Pairs = Mapping[str, Sequence[str]]  # A source and a target, by the pair's name.


def read_ratio_study(node: Any) -> tuple[Pairs, list[str]]:
    """The pairs and classes under a study's `ratios`. Call it inside `files.reading`."""
    node = {key.lower(): value for key, value in node.items()} if isinstance(node, dict) else {}
    if unknown := node.keys() - {"pairs", "classes"}:
        raise ValueError(f"the keys of `ratios` are pairs and classes; not {min(unknown)!r}.")
    pairs, classes = node.get("pairs"), node.get("classes") or []
    if not pairs or not isinstance(pairs, dict):
        raise ValueError("`ratios` needs `pairs`, each written as `name: [source, target]`.")
    for name, pair in pairs.items():
        if not _is_names(pair) or len(pair) != 2:
            raise ValueError(f"write the pair {name!r} as `[source, target]`.")
    if not _is_names(classes):
        raise ValueError("write `classes` as a list, such as `[car, bus]`.")
    return pairs, classes


def _is_names(node: Any) -> bool:
    return isinstance(node, list) and all(name and isinstance(name, str) for name in node)


def measure_pair(source: Dataset, truth: Dataset, embedder: Embedder) -> dict[str, Any]:
    """The ratios predicted from the images of `truth`, and their errors by its labels."""
    target = replace(truth.with_classes([]), labelled=False)
    ratios = predict_ratios(source, target, embedder=embedder)
    if lacking := [name for name in source.classes if name not in ratios.source]:
        logger.warning("%s has no %s, so this pair leaves it out.", source.name, ", ".join(lacking))
    errors = ratios.against(truth)
    del errors["kl"]["predicted"]  # It is there under its estimator's name.
    return {"datasets": [source.name, truth.name]} | asdict(ratios) | errors


def run_ratio_study(pairs: Pairs, classes: Sequence[str], output: Path) -> dict[str, Any]:
    """Write ratios.json and ratios.png. Without `classes`, a pair has its source's."""
    datasets = {}
    for name in dict.fromkeys(name for pair in pairs.values() for name in pair):
        datasets[name] = load_dataset(name).require_labels()  # All first, to fail early.
        datasets[name].log()
    known = distinct_classes(name for pair in pairs.values() for name in datasets[pair[0]].classes)
    if -1 in (places := class_indices(classes, known)):
        raise UserError(
            f"No source has the class {classes[places.index(-1)]!r}: they have {known}."
        )

    embedder, measured = Embedder(), {}
    errors: dict[str, dict[str, float]] = {}
    for name, (source, target) in pairs.items():
        logger.info("Class ratios for %s", name)
        labelled = datasets[source]
        labelled = labelled.with_classes(distinct_classes(classes) or labelled.classes)
        measured[name] = measure_pair(labelled, datasets[target], embedder)
        for estimator, kl in measured[name]["kl"].items():
            errors.setdefault(estimator, {})[name] = kl

    figure = output / "ratios.png"
    if plot := bars("KL from the true class ratio", errors):
        with atomic_write(figure) as file:
            plot.savefig(file, format="png", dpi=150)
    result = {"format_version": FORMAT_VERSION, "pairs": measured, "figure": str(figure)}
    write_text(output / "ratios.json", json.dumps(result, indent=1, ensure_ascii=False) + "\n")
    return result
