"""A dataset in memory: Detectron2 dataset dicts with their class names."""

import logging
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from class_dist.data.clips import Clip
from class_dist.errors import UserError

logger = logging.getLogger(__name__)

Record = dict[str, Any]
XYXY_ABS = 0  # Detectron2's BoxMode.XYXY_ABS, which would take importing PyTorch to name.


def class_key(name: str) -> str:
    """What two spellings of one class share: `Traffic_Light` is `traffic light`."""
    name = unicodedata.normalize("NFKC", printable(str(name)))
    return re.sub(r"[\s_-]+", " ", name).strip().casefold()


def printable(text: str) -> str:
    """Without control characters, which would act on a terminal that shows the text."""
    return "".join(char if char.isprintable() else " " for char in text).strip()


def distinct_classes(names: Iterable[str]) -> list[str]:
    """The first spelling of each class, in order."""
    spellings: dict[str, str] = {}
    for name in names:
        spellings.setdefault(class_key(name), printable(name))
    return list(spellings.values())


def class_indices(names: Iterable[str], classes: Sequence[str]) -> list[int]:
    """Where each of `names` stands in `classes`, or -1."""
    index = {class_key(name): i for i, name in enumerate(classes)}
    return [index.get(class_key(name), -1) for name in names]


class Problems(dict[str, list[str]]):
    """What was left out or corrected: for each kind of problem, every file or box that has it."""

    def add(self, kind: str, where: object) -> None:
        self.setdefault(kind, []).append(str(where))

    def lines(self, most: int = 5) -> list[str]:
        return [
            f"{len(places)} × {kind}: {printable('; '.join(places[:most]))}"
            + "; …" * (len(places) > most)
            for kind, places in self.items()
        ]


@dataclass(frozen=True)
class Dataset:
    """Boxes in `records` are XYXY in pixels, and `iscrowd` marks crowd and difficult ones."""

    name: str
    format: str
    classes: list[str]
    records: list[Record]
    labelled: bool
    split: str = ""
    other_formats: Sequence[str] = ()  # Those that the same path could also be read as.
    problems: Problems = field(default_factory=Problems)
    # The name behind each `category_id` that a COCO result list for this dataset uses.
    categories: dict[Any, str] = field(default_factory=dict)
    # Records that are frames have a `frame` number, and under `clip` a key of this.
    clips: dict[str, Clip] = field(default_factory=dict)
    supervised: bool = False  # Its labels are a model's, and that model had the target's own.

    def log(self, title: str = "Read") -> None:
        split = f", split {self.split}" if self.split else ""
        others = "".join(f"; also holds {name}" for name in self.other_formats)
        images = f"{len(self.records):,} images"
        logger.info("%s %s (%s%s%s): %s", title, self.name, self.format, split, others, images)
        for line in self.problems.lines(most=20):
            logger.warning("%s: %s", self.name, line)

    def require_labels(self) -> "Dataset":
        if not self.labelled:
            beside = Path(f"{self.name.rstrip('/')}.json")
            hint = f" Did you mean {beside}?" if beside.is_file() else ""
            message = f"{self.name} has images, but no labels in a known format.{hint}"
            raise UserError("\n".join([message, *self.problems.lines()]))
        return self

    def renamed(self, new_names: Mapping[str, str]) -> "Dataset":
        """With classes renamed; those that come to share a name are merged."""
        lookup = {class_key(old): new for old, new in new_names.items()}
        names = [lookup.get(class_key(name), name) for name in self.classes]
        categories = {i: lookup.get(class_key(name), name) for i, name in self.categories.items()}
        return replace(self, classes=names, categories=categories).with_classes(
            distinct_classes(names)
        )

    def with_classes(self, classes: Sequence[str]) -> "Dataset":
        """With `category_id` counting along `classes`, and the boxes of other classes left out."""
        new_id = class_indices(self.classes, classes)
        records = self.records
        if new_id != list(range(len(new_id))):
            records = [
                record
                | {
                    "annotations": [
                        box | {"category_id": new_id[box["category_id"]]}
                        for box in record["annotations"]
                        if new_id[box["category_id"]] >= 0
                    ]
                }
                for record in records
            ]
        return replace(self, classes=list(classes), records=records)

    def counts(self) -> np.ndarray:
        """(images, classes): the objects in each image, crowd and difficult boxes aside."""
        counts = np.zeros((len(self.records), len(self.classes)), dtype=np.int32)
        for row, record in zip(counts, self.records, strict=True):
            for box in objects(record):
                row[box["category_id"]] += 1
        return counts

    def image_sizes(self) -> np.ndarray:
        """(images, 2): widths and heights."""
        return np.array([(record["width"], record["height"]) for record in self.records])

    def object_sizes(self) -> tuple[np.ndarray, np.ndarray]:
        """(objects, 2) widths and heights, and for each object the index of its image."""
        per_image = [objects(record) for record in self.records]
        corners = np.array([box["bbox"] for boxes in per_image for box in boxes]).reshape(-1, 4)
        images = np.repeat(np.arange(len(per_image)), [len(boxes) for boxes in per_image])
        return corners[:, 2:] - corners[:, :2], images

    def by_clip(self) -> list[tuple[Clip, list[Record]]]:
        """Each clip with its records, in the order of their frames."""
        frames: dict[str, list[Record]] = {}
        for record in self.records:
            if "clip" in record:
                frames.setdefault(record["clip"], []).append(record)
        return [(self.clips[k], sorted(v, key=itemgetter("frame"))) for k, v in frames.items()]

    def boxes_per_class(self) -> dict[str, int]:
        return dict(zip(self.classes, self.counts().sum(axis=0).tolist(), strict=True))


def objects(record: Record) -> list[Record]:
    return [box for box in record["annotations"] if not box["iscrowd"]]


def concatenate(datasets: Sequence[Dataset]) -> Dataset:
    """Of several, the images are numbered anew, since their own ids may clash."""
    if len(datasets) == 1:
        return datasets[0]
    classes = distinct_classes(name for dataset in datasets for name in dataset.classes)
    records = (record for part in datasets for record in part.with_classes(classes).records)
    return Dataset(
        name=" + ".join(dataset.name for dataset in datasets),
        format=" + ".join(dataset.format for dataset in datasets),
        classes=classes,
        records=[record | {"image_id": number} for number, record in enumerate(records, 1)],
        labelled=all(dataset.labelled for dataset in datasets),
        clips={key: clip for dataset in datasets for key, clip in dataset.clips.items()},
        supervised=any(dataset.supervised for dataset in datasets),
    )
