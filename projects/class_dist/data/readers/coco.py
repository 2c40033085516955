"""COCO JSON, as the official files and the usual labelling tools write it."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from class_dist.data.folders import name_key, with_suffix
from class_dist.data.listing import Box, Entry, Listing, Request
from class_dist.data.readers.values import flag, id_key, number
from class_dist.errors import UserError
from class_dist.files import opening, read_json, reading

OPTIONS = ("split", "images")
_MARKS = ("supervised", "oracle")  # Of the run that made a model-labelled file.
_COCO_KEY = re.compile(rb'"(images|annotations|categories)"\s*:\s*\[')


def _label_files(request: Request) -> list[Path]:
    files = with_suffix(request.files, ".json")
    if request.path.is_file():
        return files
    near = [file for file in files if request.path in file.parents[:3]]
    return [file for file in near if _COCO_KEY.search(opening(file))]


def matches(request: Request) -> bool:
    return bool(_label_files(request))


def read(request: Request) -> Listing:
    files = _label_files(request) if request.path.is_dir() else [request.path]
    # The official download has captions_* and person_keypoints_* beside instances_*.
    files = [file for file in files if file.name.startswith("instances")] or files
    if len(files) == 1 and request.path.is_dir() and not request.labels:
        # Which images someone happened to label must not decide which are adapted to.
        return Listing.of_images(request.in_split(request.images))
    if len(files) == 1 and "split" not in request.options:
        file = files[0]
    else:
        root = request.path if request.path.is_dir() else request.path.parent
        one_each = len({file.parent for file in files}) == len(files) > 1
        file = request.choose_split(
            {str(f.parent.relative_to(root)) if one_each else _split_name(f): f for f in files}
        )
    data = read_json(file)
    if not isinstance(data, dict) or "images" not in data:
        raise UserError(f'{file} is not a COCO dataset: it has no "images" list.')
    with reading(file):
        return _listing(file, data, request)


def _split_name(file: Path) -> str:
    return file.stem.removeprefix("instances_")


def _listing(file: Path, data: dict[str, Any], request: Request) -> Listing:
    images = data["images"]
    paths = _locate(file, [image["file_name"] for image in images], request.options.get("images"))
    if not request.labels or data.get("annotations") is None:
        return Listing.of_images(paths)

    names = {id_key(c["id"]): str(c["name"]).strip() for c in data["categories"]}
    if any(c["name"] is None for c in data["categories"]) or "" in names.values():
        raise UserError(f"{file} has a category without a name.")
    boxes: dict[str, list[Box]] = {id_key(image["id"]): [] for image in images}
    if len(boxes) < len(images) or len(names) < len(data["categories"]):
        raise UserError(f"{file} gives two images, or two categories, the same id.")
    used = set()
    for position, label in enumerate(data["annotations"], 1):
        image, category = id_key(label["image_id"]), id_key(label["category_id"])
        corners = _corners(label)
        if image not in boxes or category not in names or corners is None:
            lacking = "a box" if corners is None else "a listed image or category"
            request.problems.add(f"annotation without {lacking}, left out", f"number {position}")
            continue
        used.add(category)
        ignored = flag(label.get("iscrowd")) or flag(label.get("ignore"))
        boxes[image].append(Box(*corners, names[category], ignored))

    # Roboflow lists the project itself as an unused parent of the real classes.
    parents = {c.get("supercategory") for c in data["categories"] if id_key(c["id"]) in used}
    categories = {
        c["id"]: names[id_key(c["id"])]
        for c in data["categories"]
        if id_key(c["id"]) != "0" or "0" in used or c["name"] not in parents
    }
    entries = [
        Entry(path, boxes[id_key(image["id"])], _size(image), image["id"])
        for image, path in zip(images, paths, strict=True)
    ]
    marked = isinstance(info := data.get("info"), dict) and info.get("mark") in _MARKS
    names_used = list(categories.values())
    return Listing(
        entries, names_used, sizes_binding=True, categories=categories, supervised=marked
    )


def _size(image: dict[str, Any]) -> tuple[int, int] | None:
    width, height = (round(number(image.get(side) or 0)) for side in ("width", "height"))
    return (width, height) if width > 0 and height > 0 else None


def _corners(label: dict[str, Any]) -> tuple[float, float, float, float] | None:
    if label.get("bbox"):
        x, y, width, height = map(number, label["bbox"][:4])
        return x, y, x + width, y + height
    if isinstance(polygons := label.get("segmentation"), list) and any(polygons):
        points = [number(value) for polygon in polygons for value in polygon]
        return min(points[::2]), min(points[1::2]), max(points[::2]), max(points[1::2])
    return None


def _locate(file: Path, names: Sequence[str], stated: str | None) -> list[str]:
    """Each image's path, looked for where the exporting tools put them."""
    split, here = _split_name(file), file.parent
    # A labels folder has its images beside it.
    bases = [here, here.parent] if here.name.lower().startswith(("annot", "label")) else [here]
    below = [file.stem, f"images/{split}", split, "", "images", "data", "JPEGImages"]
    roots = [base / folder for folder in below for base in bases]
    roots = [Path(stated).expanduser().absolute()] if stated else [r for r in roots if r.is_dir()]
    names = [name.replace("\\", "/") for name in names]

    @cache
    def contents(folder: str) -> dict[str, str]:
        with reading(folder):
            return {name_key(n): n for n in os.listdir(folder)} if os.path.isdir(folder) else {}

    @cache
    def repeats() -> Counter[str]:
        return Counter(map(_base_key, names))

    def find(root: Path, name: str) -> str | None:
        path = os.path.normpath(os.path.join(root, name))
        if os.path.isfile(path):
            return path
        # Other systems differ in letter case and Unicode form, and Label Studio records paths in
        # its own storage. Never in another folder, where a namesake may be a different image.
        key = _base_key(name)
        for folder in [os.path.dirname(path), *[str(root)] * (repeats()[key] == 1)]:
            if key in contents(folder):
                return os.path.join(folder, contents(folder)[key])
        return None

    sample = names[:: max(1, len(names) // 50)]
    root = max(roots, key=lambda folder: sum(bool(find(folder, name)) for name in sample))
    return [find(root, name) or os.path.join(root, name) for name in names]


def _base_key(name: str) -> str:
    return name_key(unquote(name).rsplit("/", 1)[-1])
