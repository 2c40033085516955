"""COCO result lists, to and from detections."""

import json
import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from class_dist.data.dataset import Dataset, class_indices
from class_dist.data.readers.values import id_key
from class_dist.errors import UserError
from class_dist.evaluation.average_precision import Detections
from class_dist.files import opening, read_json, reading, write_text

_RESULTS = re.compile(rb'(\[\s*\])?\s*$|\[\s*\{(?=[^{}]*"image_id")[^{}]*"score"')


def _class_of_category(dataset: Dataset) -> dict[Any, int]:
    indices = class_indices(dataset.categories.values(), dataset.classes)
    return dict(zip(dataset.categories, indices, strict=True))


def write_results(
    path: Path, dataset: Dataset, detections: Mapping[Any, Detections], named: bool = False
) -> None:
    """With the dataset's own ids. Detections of a class that it has no id for are left out.

    If `named`, each row also has its `file_name` and `category`, for data that has no ids.
    """
    category = {index: id for id, index in reversed(_class_of_category(dataset).items())}
    files = {record["image_id"]: record["file_name"] for record in dataset.records}
    rows = [
        {
            "image_id": image_id,
            "category_id": category[index],
            "bbox": [x0, y0, x1 - x0, y1 - y0],
            "score": score,
        }
        | ({"file_name": files[image_id], "category": dataset.classes[index]} if named else {})
        for image_id, found in detections.items()
        for (x0, y0, x1, y1), score, index in found.rows()
        if index in category
    ]
    write_text(path, json.dumps(rows))


def refuse_to_replace(path: Path) -> None:
    """Raise if `path` holds anything but an earlier result list: it may be the user's labels."""
    if path.is_dir() or (path.is_file() and not _RESULTS.match(opening(path))):
        raise UserError(f"{path} exists and is not a result list. Choose another name.")


def read_results(path: Path, dataset: Dataset) -> dict[Any, Detections]:
    """Detections by `image_id`. An id that `dataset` lacks is an error, not a miss."""
    images = {id_key(record["image_id"]): record["image_id"] for record in dataset.records}
    classes = {id_key(id): index for id, index in _class_of_category(dataset).items()}
    rows, per_image = read_json(path), defaultdict(list)
    with reading(path):
        if not isinstance(rows, list):
            raise ValueError("a COCO result list is a JSON list of detections.")
        for row in rows:
            image, category = id_key(row["image_id"]), id_key(row["category_id"])
            if image not in images:
                raise ValueError(f"{dataset.name} has no usable image with the id {image}.")
            if category not in classes:
                raise ValueError(f"{dataset.name} has no category with the id {category}.")
            x, y, width, height = row["bbox"]
            per_image[images[image]].append((x, y, width, height, row["score"], classes[category]))
        detections = {}
        for image_id, image_rows in per_image.items():
            table = np.array(image_rows, dtype=np.float64)
            if not np.isfinite(table).all():
                raise ValueError(f"image {image_id} has a box or a score that is not a number.")
            table[:, 2:4] += table[:, :2]
            detections[image_id] = Detections.of_rows(table)
    return detections
