"""Cityscapes, and the labels that Foggy Cityscapes shares with it."""

import re
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from class_dist.data.listing import Box, Entry, Listing, Request
from class_dist.errors import UserError
from class_dist.files import read_json, reading

OPTIONS = ("split", "boxes")
CLASSES = {
    24: "person",
    25: "rider",
    26: "car",
    27: "truck",
    28: "bus",
    31: "train",
    32: "motorcycle",
    33: "bicycle",
}
_CLEAR = re.compile(r"_leftImg8bit\.\w+$")


def matches(request: Request) -> bool:
    return any(_CLEAR.search(image.name) for image in request.images)


def read(request: Request) -> Listing:
    return read_frames(request, [image for image in request.images if _CLEAR.search(image.name)])


def read_frames(request: Request, images: list[Path]) -> Listing:
    extent = request.options.get("boxes", "visible")
    if extent not in ("visible", "polygon"):
        raise UserError(f"{request.path}: boxes= is visible or polygon, not {extent!r}.")
    splits = defaultdict(list)
    for image in images:
        splits[image.parents[1].name].append(image)
    if request.labels and len(splits) > 1:
        splits.pop("test", None)  # Its label files exist, and hold no objects.
    images = request.choose_split(splits)
    if not request.labels:
        return Listing.of_images(images)

    # The two downloads may have been unpacked into one folder, or each into its own.
    unpacked = {file.parts[-3:]: file for file in request.files if "_gtFine_" in file.name}
    boxes: dict[str, list[Box]] = {}
    entries = []
    for image in images:
        stem = image.name.partition("_leftImg8bit")[0]
        if stem not in boxes:
            folder = image.parent.parent.parent.parent.joinpath("gtFine", *image.parts[-3:-1])
            names = [f"{stem}_gtFine_polygons.json", f"{stem}_gtFine_instanceIds.png"]
            polygons, mask = (unpacked.get((folder / n).parts[-3:], folder / n) for n in names)
            if polygons.exists() or extent == "polygon" and mask.exists():
                with reading(polygons):
                    boxes[stem] = _from_polygons(read_json(polygons), extent == "visible")
            elif mask.exists():
                boxes[stem] = _from_mask(mask)
            else:
                request.problems.add("image without gtFine labels, left out", image)
                continue
        entries.append(Entry(str(image), boxes[stem]))
    return Listing(entries, list(CLASSES.values()))


def _extent(mask: np.ndarray, left: int = 0, top: int = 0) -> tuple[float, float, float, float]:
    """From the first pixel to the last, with no +1, as in Detectron2."""
    xs, ys = np.flatnonzero(mask.any(axis=0)) + left, np.flatnonzero(mask.any(axis=1)) + top
    return float(xs[0]), float(ys[0]), float(xs[-1]), float(ys[-1])


def _from_polygons(content: dict[str, Any], visible: bool) -> list[Box]:
    shapes = [
        (shape["label"], np.array(shape["polygon"], dtype=np.float64))
        for shape in content["objects"]
        if not shape.get("deleted") and shape["label"] != "license plate"
        if len(shape["polygon"]) > 2
    ]
    size = np.array([content["imgWidth"], content["imgHeight"]])
    boxes = []
    for index, (label, points) in enumerate(shapes):
        name = label.removesuffix("group")
        if name not in CLASSES.values():
            continue
        low, high = points.min(axis=0).clip(0, size), points.max(axis=0).clip(0, size)
        corners = (*low.tolist(), *high.tolist())
        if visible:  # Paint the object, then everything that lies in front of it.
            origin = low.astype(int)
            canvas = Image.new("1", (high.astype(int) - origin + 1).tolist())
            for depth, (_, outline) in enumerate(shapes[index:]):
                ImageDraw.Draw(canvas).polygon((outline - origin).ravel().tolist(), int(depth == 0))
            if not (mask := np.asarray(canvas)).any():
                continue
            corners = _extent(mask, *origin)
        boxes.append(Box(corners[0], corners[1], corners[2], corners[3], name, label != name))
    return boxes


def _from_mask(file: Path) -> list[Box]:
    """A pixel is class id × 1000 + instance, or the bare class id in a group."""
    with reading(file), Image.open(file) as image:
        pixels = np.asarray(image)
    return [
        Box(*_extent(pixels == value), CLASSES[class_id], value < 1000)
        for value in np.unique(pixels).tolist()
        if (class_id := value // 1000 or value) in CLASSES
    ]
