"""The tracker's settings, and the file that holds them."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any

from class_dist.errors import UserError
from class_dist.files import read_json, reading, write_text

FORMAT_VERSION = 1
RECORD = "tracking.json"  # In the folder that `track` writes.
ADDED = "added_labels.json"  # In a run's folder.
STORED_SCORE = 0.05  # Detections are stored from here, which leaves the score open to tuning.
METRICS = ("MOTA", "HOTA", "IDF1", "nMAE")

_LIMITS = {"score": (-1e9, 1e9), "iou": (0.001, 1), "max_gap": (0, 1000), "min_hits": (1, 1000)}


@dataclass(frozen=True)
class Tracker:
    score: float = 0.5  # The least that a detection needs.
    iou: float = 0.1  # The least overlap of a detection with a track's predicted box.
    max_gap: int = 10  # Frames that a track may go undetected.
    min_hits: int = 3  # A track with fewer detections is dropped.
    fill: bool = True  # Interpolate the boxes of its gaps.

    def __post_init__(self) -> None:
        for field in fields(self):
            value, (low, high) = getattr(self, field.name), _LIMITS.get(field.name, (0, 1))
            if type(value) not in (int, field.type) or not low <= value <= high:
                kind = "a whole number" if field.type is int else "a number"
                wanted = "true or false" if field.type is bool else f"{kind} in [{low:g}, {high:g}]"
                raise UserError(f"The tracker's {field.name} is {value!r}; it must be {wanted}.")

    def __str__(self) -> str:
        return ", ".join(f"{name} {value}" for name, value in asdict(self).items())

    @classmethod
    def from_config(cls, cfg: Any) -> "Tracker":
        return cls(**{f.name: cfg.CLASS_DIST.TRACKER[f.name.upper()] for f in fields(cls)})

    def changed(self, file: str | Path | None, stated: Mapping[str, Any]) -> "Tracker":
        """With the settings in `file`, if there is one, and then those `stated`."""
        stored: dict[str, Any] = {}
        if file:
            with reading(file):
                stored = dict(read_record(Path(file))["tracker"])
        if unknown := (stored | dict(stated)).keys() - asdict(self).keys():
            known = ", ".join(asdict(self))
            where = f"{file}: " if unknown & stored.keys() else ""
            raise UserError(f"{where}The tracker's settings are {known}; not {min(unknown)!r}.")
        try:
            return replace(self, **(stored | dict(stated)))
        except UserError as error:
            raise UserError(f"{error} See {file}." if file else error) from None


def write_record(path: Path, content: Mapping[str, Any]) -> None:
    write_text(path, json.dumps({"format_version": FORMAT_VERSION, **content}, indent=1) + "\n")


def read_record(path: Path) -> dict[str, Any]:
    content = read_json(path)
    with reading(path):
        if content["format_version"] != FORMAT_VERSION:
            raise ValueError(f"its format_version is not {FORMAT_VERSION}. Update class-dist.")
    return content


def detections_folder(run: Path, iteration: int) -> Path:
    """Holds a folder for each scored set of clips and each model, such as test_teacher."""
    return run / "clip_detections" / f"{iteration:07d}"


def refuse_existing(*paths: Path) -> None:
    for path in filter(Path.exists, paths):
        raise UserError(f"{path} exists already. Remove it, or choose another --output.")
