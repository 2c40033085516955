"""Stored detections by file: samples of a teacher's for the report, and all of a labeller's."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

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
    detections: dict[str, Detections]


def write_detections(path: Path, found: Mapping[str, Detections], **more: Any) -> None:
    rows = {f: np.column_stack([d.boxes, d.scores, d.classes]).round(4) for f, d in found.items()}
    content = {"format_version": FORMAT_VERSION, **more, "detections": rows}
    write_text(path, json.dumps(content, default=np.ndarray.tolist))


def _read(path: Path) -> dict[str, Any]:
    content = read_json(path)
    with reading(path):
        found = {file: Detections.of_rows(rows) for file, rows in content["detections"].items()}
    return content | {"detections": found}


def read_detections(path: Path) -> dict[str, Detections]:
    return _read(path)["detections"]


def write_snapshot(
    run: Path, iteration: int, thresholds: Thresholds, found: Mapping[str, Detections]
) -> None:
    # JSON has no infinity, and no score reaches 2.
    levels = {key: np.minimum(getattr(thresholds, key), 2) for key in ("keep", "reliable")}
    path, latest = run / "pseudo_labels" / f"{iteration:07d}.json", list(found.items())[-IMAGES:]
    write_detections(path, dict(latest), iteration=iteration, **levels)


def read_snapshots(run: Path) -> list[Snapshot]:
    snapshots = []
    for path in sorted((run / "pseudo_labels").glob("[0-9]*.json")):
        content = _read(path)
        with reading(path):
            keep, reliable = np.array(content["keep"]), np.array(content["reliable"])
            snapshots.append(Snapshot(content["iteration"], keep, reliable, content["detections"]))
    return snapshots
