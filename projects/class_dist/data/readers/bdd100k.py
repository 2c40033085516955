"""BDD100K: the 2018 and det_20 label lists, and per-image label files."""

import re
from collections import defaultdict
from pathlib import Path
from typing import Any

from class_dist.data.folders import images_among, list_files, with_suffix
from class_dist.data.listing import Box, Entry, Listing, Request
from class_dist.data.readers.values import flag, number
from class_dist.errors import UserError
from class_dist.files import opening, read_json, reading

OPTIONS = ("split", "timeofday")
CLASSES = [
    *("person", "rider", "car", "truck", "bus", "train", "motorcycle", "bicycle"),
    *("traffic light", "traffic sign"),
]
# Both releases get the spellings that Cityscapes uses.
_SPELLINGS = {"pedestrian": "person", "bike": "bicycle", "motor": "motorcycle"}
_IGNORE_REGIONS = {"other person": "person", "other vehicle": "car", "trailer": "truck"}
_TIMES = {"daytime", "night", "dawn/dusk", "undefined"}
_RELEASES = (r"det_(train|val)\.json", r"bdd100k_labels_images_(train|val)\.json")
_FRAME = re.compile(rb'"name"\s*:\s*"[^"]*\.jpg"|"frames"\s*:\s*\[')


def _is_bdd(file: Path) -> bool:
    text = opening(file)
    coco = b'"file_name"' in text
    return bool(_FRAME.search(text)) and (b'"box2d"' in text or b'"timeofday"' in text) and not coco


def matches(request: Request) -> bool:
    files = with_suffix(request.files, ".json")
    return bool(_release(files)) or any(map(_is_bdd, files[:5]))


def _release(files: list[Path]) -> list[Path]:
    """The newer release's label lists, if either release is there."""
    lists = ([f for f in files if re.fullmatch(name, f.name) and _is_bdd(f)] for name in _RELEASES)
    return next(filter(None, lists), [])


def _wanted_times(request: Request) -> set[str]:
    stated = request.options.get("timeofday", "").lower()
    times = _TIMES - {"daytime"} if stated == "non-daytime" else set(stated.split("+"))
    if stated and not times <= _TIMES:
        choices = ", ".join([*sorted(_TIMES), "non-daytime"])
        raise UserError(f"{request.path}: timeofday= is one of {choices}, not {stated!r}.")
    return times if stated else set()


def read(request: Request) -> Listing:
    files, splits = with_suffix(request.files, ".json"), defaultdict(list)
    for file in _release(files) or files:
        named = re.search(r"(?:^|_)(train|val|test)$", file.stem)
        splits[named[1] if named else file.parent.name].append(file)
    label_files, times = request.choose_split(splits), _wanted_times(request)
    images = _images(request)

    entries, listed = [], set()
    for file in label_files:
        content = read_json(file)
        with reading(file):
            for frame in content if isinstance(content, list) else [content]:
                name = frame["name"].removesuffix(".jpg")
                listed.add(name)
                time = (frame.get("attributes") or {}).get("timeofday", "undefined")
                if not times or time.lower() in times:
                    image = images.get(name, f"{name}.jpg")
                    entries.append(Entry(str(image), _boxes(frame) if request.labels else []))
    folders = {images[name].parent for name in listed if name in images}
    for name, image in images.items():
        if name not in listed and image.parent in folders:
            request.problems.add("image that the labels do not list, left out", image)
    return Listing(entries, CLASSES)


def _images(request: Request) -> dict[str, Path]:
    """By stem: those of the official layout above or at the path, else any beside the labels."""
    for root in (request.path, *request.path.parents[:3]):
        for layout in ("images/100k", "bdd100k/images/100k", "100k"):
            if (folder := root / layout / request.split).is_dir():
                return {image.stem: image for image in images_among(list_files(folder))}
    files = request.files if request.path.is_dir() else list_files(request.path.parent)
    return {image.stem: image for image in images_among(files)}


def _boxes(frame: dict[str, Any]) -> list[Box]:
    labels = frame["frames"][0].get("objects") if "frames" in frame else frame.get("labels")
    boxes = []
    for label in labels or []:
        if not label.get("box2d"):  # Lanes and drivable areas.
            continue
        x0, y0, x1, y1 = (number(label["box2d"][key]) for key in ("x1", "y1", "x2", "y2"))
        name = label["category"].strip().lower()
        ignored = name in _IGNORE_REGIONS or flag((label.get("attributes") or {}).get("crowd"))
        name = (_SPELLINGS | _IGNORE_REGIONS).get(name, name)
        boxes.append(Box(x0, y0, x1 + 1, y1 + 1, name, ignored))  # Its corners are inclusive.
    return boxes
