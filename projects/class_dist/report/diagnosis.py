"""The paper's plots of pseudo-labels and ratios against the target's labels."""

import os
from collections import Counter
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from class_dist.data.dataset import Dataset, Record, concatenate
from class_dist.data.loading import load_dataset
from class_dist.errors import UserError
from class_dist.evaluation.label_quality import JudgedSnapshot
from class_dist.experiments.records import RunRecord
from class_dist.pseudo_labels.snapshots import Snapshot
from class_dist.ratios.estimators import kl_divergence
from class_dist.ratios.stage import labelled_ratio
from class_dist.report import plots


def load_truth(run: RunRecord, stated: Sequence[str] = ()) -> Dataset | None:
    """The `stated` data, else DATASETS.DIAGNOSE, else the target if it came with labels."""
    stated = stated or run.settings.get("DATASETS.DIAGNOSE", ())
    renames = dict(run.settings["CLASS_DIST.RENAME"])
    try:
        parts = [
            load_dataset(name, verify=False).require_labels().renamed(renames)
            for name in stated or run.settings["DATASETS.TRAIN_UNLABEL"]
        ]
        truth = concatenate(parts).with_classes(run.classes)
        labelled_ratio(truth)
    except UserError:
        if stated:
            raise
        return None
    return truth


def _for_files(truth: Dataset, files: set[str]) -> dict[str, Record]:
    """By path, or else by a name that only one image has: the labels may come with a copy."""
    names = Counter(os.path.basename(record["file_name"]) for record in truth.records)
    known = {record["file_name"]: record for record in truth.records}
    named = {name: r for path, r in known.items() if names[name := os.path.basename(path)] == 1}
    found = {file: known.get(file) or named.get(os.path.basename(file)) for file in files}
    return {file: record for file, record in found.items() if record}


def diagnosis(run: RunRecord, snapshots: list[Snapshot], truth: Dataset) -> list[Figure | None]:
    labels = _for_files(truth, {file for snapshot in snapshots for file in snapshot.detections})
    judged = [JudgedSnapshot(snapshot, labels) for snapshot in snapshots]

    def over_time(measure: str, reliable: bool = False) -> dict[int, float]:
        qualities = {
            j.snapshot.iteration: j.quality(j.snapshot.reliable if reliable else j.snapshot.keep)
            for j in judged
        }
        return {iteration: found[measure] for iteration, found in qualities.items() if found}

    def vector(ratio: dict[str, float]) -> np.ndarray:
        return np.array([ratio.get(name, 0) for name in run.classes])

    true = labelled_ratio(truth)
    ratios = {key: run.ratios[key] for key in ("source", "predicted") if key in run.ratios}
    f1 = {
        f"{name} ratio": first.f1_by_mean_score(vector(ratio))
        for first in judged[:1]
        for name, ratio in (ratios | {"true": true}).items()
    }
    guesses = (
        {"source": ratios["source"], run.ratios["estimator"]: ratios["predicted"]} if ratios else {}
    )
    errors = {
        name: kl_divergence(vector(true), np.maximum(vector(guess), 1e-9))
        for name, guess in (guesses | run.ratios.get("alternatives", {})).items()
    }
    accuracy = {
        "precision, reliable": over_time("precision", reliable=True),
        "precision, all": over_time("precision"),
        "recall, all": over_time("recall"),
    }
    return [
        plots.lines("Pseudo-label F1 at the start, by ratio", f1, x="mean score of the labels"),
        plots.lines("Accuracy of the pseudo-labels", accuracy),
        plots.bars("KL from the true ratio, by estimator", {"KL": errors}),
    ]
