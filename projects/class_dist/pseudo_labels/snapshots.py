"""Samples of the teacher's detections over a run, kept for the report to diagnose afterwards."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from class_dist.evaluation.average_precision import Detections
from class_dist.files import read_json, reading, write_text
from class_dist.pseudo_labels.thresholds import Thresholds

FORMAT_VERSION = 1
IMAGES = 300  # In one snapshot.


class Snapshot(NamedTuple):
    iteration: int
    keep: np.ndarray  # The thresholds that were set from these detections, per class.
    reliable: np.ndarray
    detections: dict[str, Detections]  # By file.


def write_snapshot(
    run: Path, iteration: int, thresholds: Thresholds, images: Iterable[tuple[str, np.ndarray]]
) -> None:
    """Each of `images` is a file and its rows of corners, score and class."""
    content = {
        "format_version": FORMAT_VERSION,
        "iteration": iteration,
        # JSON has no infinity, and no score reaches 2.
        "keep": np.minimum(thresholds.keep, 2).tolist(),
        "reliable": np.minimum(thresholds.reliable, 2).tolist(),
        "detections": {
            file: rows.astype(float).round(4).tolist() for file, rows in list(images)[-IMAGES:]
        },
    }
    write_text(run / "pseudo_labels" / f"{iteration:07d}.json", json.dumps(content))


def read_snapshots(run: Path) -> list[Snapshot]:
    snapshots = []
    for path in sorted((run / "pseudo_labels").glob("[0-9]*.json")):
        content = read_json(path)
        with reading(path):
            tables = {f: np.reshape(rows, (-1, 6)) for f, rows in content["detections"].items()}
            found = {f: Detections(t[:, :4], t[:, 4], t[:, 5].astype(int)) for f, t in tables.items()}
            keep, reliable = np.array(content["keep"]), np.array(content["reliable"])
            snapshots.append(Snapshot(content["iteration"], keep, reliable, found))
    return snapshots
