"""Detectron2's catalog: putting datasets in, and reading what users have put there."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from detectron2.data import DatasetCatalog, MetadataCatalog
from detectron2.structures import BoxMode

from class_dist.data.builtin import BUILTINS
from class_dist.data.cleaning import clean
from class_dist.data.dataset import Dataset, Record
from class_dist.data.listing import Box, Entry, Listing, Request, Role
from class_dist.data.loading import load_location
from class_dist.data.readers.values import flag
from class_dist.errors import UserError
from class_dist.files import reading

__all__ = [
    "DatasetCatalog",
    "load_registered",
    "location_of",
    "register_builtins",
    "register_dataset",
]


@dataclass
class _Registered:
    """A catalog entry that one of our readers serves."""

    name: str
    location: str

    def __call__(self) -> list[Record]:
        dataset = load_location(self.name, self.location, "train", labels=True, verify=True)
        MetadataCatalog.get(self.name).set(thing_classes=dataset.classes)
        for record in dataset.records:
            for box in record["annotations"]:
                box["bbox_mode"] = BoxMode.XYXY_ABS
        return dataset.records


def register_dataset(name: str, path: str | Path, **options: object) -> None:
    """Put the dataset at `path` in the catalog. `options` are `format`, `split` and so on."""
    if name in DatasetCatalog:
        if name not in BUILTINS:
            raise UserError(f"The catalog already has a dataset called {name}.")
        DatasetCatalog.remove(name)
        if name in MetadataCatalog:
            MetadataCatalog.remove(name)
    place, _, stated = str(path).partition("::")
    stated = ",".join([stated, *(f"{key}={value}" for key, value in options.items())])
    DatasetCatalog.register(name, _Registered(name, f"{place}::{stated}"))


def register_builtins() -> None:
    for name in BUILTINS.keys() - set(DatasetCatalog.list()):
        DatasetCatalog.register(name, _Registered(name, name))


def load_registered(name: str, role: Role, labels: bool, verify: bool) -> Dataset:
    if location := location_of(name):
        return load_location(name, location, role, labels, verify)
    with reading(f"the catalog dataset {name}"):
        listing = _listing(name, DatasetCatalog.get(name), labels)
    return clean(name, "catalog", listing, Request(Path(name), role, labels), verify)


def location_of(name: str) -> str | None:
    """Where our readers find the entry, if it is ours or one that Detectron2 reads badly.

    Its VOC loader fails on NumPy 2 and forgets which boxes are difficult; its Cityscapes loader
    needs two more packages.
    """
    loader, metadata = DatasetCatalog[name], MetadataCatalog.get(name)
    if isinstance(loader, _Registered):
        return loader.location
    module = getattr(loader, "__module__", "")
    if module == "detectron2.data.datasets.pascal_voc":
        if name in BUILTINS and not os.path.isdir(metadata.dirname):
            return name
        return f"{metadata.dirname}::format=voc,split={metadata.split}"
    return name if module == "detectron2.data.datasets.builtin" and name in BUILTINS else None


def _listing(name: str, records: list[Record], labels: bool) -> Listing:
    files = [os.path.abspath(record["file_name"]) for record in records]
    if not labels or not any("annotations" in record for record in records):
        return Listing.of_images(files)
    metadata = MetadataCatalog.get(name)
    classes = list(metadata.get("thing_classes") or [])
    if not classes:
        raise UserError(
            f"{name} needs class names: set thing_classes in its MetadataCatalog entry."
        )

    def box(label: Record) -> Box:
        if not 0 <= label["category_id"] < len(classes):
            raise ValueError(f"the category_id {label['category_id']} is not in thing_classes.")
        corners = [float(value) for value in label["bbox"]]
        x0, y0, x1, y1 = BoxMode.convert(corners, BoxMode(label["bbox_mode"]), BoxMode.XYXY_ABS)
        ignored = flag(label.get("iscrowd")) or flag(label.get("difficult"))
        return Box(x0, y0, x1, y1, classes[label["category_id"]], ignored)

    ids: list[Any] = [record.get("image_id") for record in records]
    ids = [id.item() if hasattr(id, "item") else id for id in ids]  # JSON has no NumPy numbers.
    usable_ids = None not in ids and len(set(ids)) == len(ids)
    entries = [
        Entry(
            file,
            [box(label) for label in record.get("annotations") or []],
            (int(record["width"]), int(record["height"])) if record.get("width") else None,
            image_id if usable_ids else None,
        )
        for file, record, image_id in zip(files, records, ids, strict=True)
    ]
    index_of = metadata.get("thing_dataset_id_to_contiguous_id") or {
        i: i for i in range(len(classes))
    }
    categories = {id: classes[index] for id, index in index_of.items()}
    return Listing(entries, classes, sizes_binding=True, categories=categories)
