"""How each detection was judged, kept so that runs can be compared without their data."""

import hashlib
import json
import os
import zipfile
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np

from class_dist.data.dataset import Dataset
from class_dist.files import atomic_write, reading

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Matches:
    """One row per detection that counts, best first."""

    images: np.ndarray  # Indices into the rows of `objects`.
    classes: np.ndarray
    correct: np.ndarray
    objects: np.ndarray  # (images, classes)
    names: list[str]
    data: str  # A fingerprint of the images' names and labels.


def in_fixed_order(dataset: Dataset) -> tuple[list[int], str]:
    """An order of the images and a fingerprint, the same wherever and however they are kept."""
    entries = [
        json.dumps(
            [
                os.path.basename(record.get("file_name", "")),
                sorted(
                    (dataset.classes[b["category_id"]], b["iscrowd"], *map(round, b["bbox"]))
                    for b in record["annotations"]
                ),
            ],
            default=int,
        )
        for record in dataset.records
    ]
    order = sorted(range(len(entries)), key=entries.__getitem__)
    return order, hashlib.sha256("".join(entries[i] for i in order).encode()).hexdigest()


def write_matches(path: Path, matches: Matches) -> None:
    with atomic_write(path) as file:
        np.savez_compressed(file, format_version=FORMAT_VERSION, **vars(matches))


def read_matches(path: Path) -> Matches:
    with reading(path):
        if not zipfile.is_zipfile(path):
            raise ValueError("it is damaged.")
        with np.load(path) as stored:
            if stored["format_version"] > FORMAT_VERSION:
                raise ValueError("a newer class-dist wrote it.")
            parts = {field.name: stored[field.name] for field in fields(Matches)}
    return Matches(**parts | {"names": parts["names"].tolist(), "data": str(parts["data"])})
