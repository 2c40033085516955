"""A COCO dataset of model-made labels, in the layout that CVAT exports and imports."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from class_dist.data.dataset import Dataset, Record
from class_dist.evaluation.average_precision import Detections
from class_dist.files import copy_file, write_text

LABELS = Path("annotations", "instances_default.json")


def relative_names(files: Sequence[str]) -> dict[str, str]:
    """Each file's path below the folder that holds them all, which no two share."""
    root = os.path.commonpath([os.path.dirname(file) for file in files])
    return {file: Path(file).relative_to(root).as_posix() for file in files}


def write_labelled_dataset(
    folder: Path,
    dataset: Dataset,
    found: Mapping[str, Detections],
    origin: str,
    mark: str = "",
    copy: bool = True,
) -> None:
    """`found` is by file. Unless they `copy` the images, the labels name them by full paths."""
    names = relative_names([record["file_name"] for record in dataset.records])
    images: list[Record] = []
    labels: list[Record] = []
    for number, record in enumerate(dataset.records, 1):
        file = record["file_name"]
        if copy:
            copy_file(file, folder / "images/default" / names[file])
        size = {"width": record["width"], "height": record["height"]}
        images.append({"id": number, "file_name": names[file] if copy else file} | size)
        for (x0, y0, x1, y1), score, index in found[file].rows():
            labels.append(
                {
                    "id": len(labels) + 1,  # pycocotools takes an id of 0 for no match.
                    "image_id": number,
                    "category_id": index + 1,
                    "bbox": [round(value, 2) for value in (x0, y0, x1 - x0, y1 - y0)],
                    "area": round((x1 - x0) * (y1 - y0), 2),
                    "iscrowd": 0,
                    "segmentation": [],
                    "score": round(score, 4),
                }
            )
    categories = [
        {"id": number, "name": name, "supercategory": ""}
        for number, name in enumerate(dataset.classes, 1)
    ]
    content = {"images": images, "annotations": labels, "categories": categories}
    write_text(
        folder / LABELS,
        json.dumps({"info": {"description": origin, "mark": mark}, "licenses": []} | content),
    )
