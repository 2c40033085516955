"""Wanderlust (OAK): a stream of frames with one JSON file each, cut at marks in time."""

import re
from pathlib import Path
from typing import Any

from class_dist.data.folders import natural_key, pair_by_stem, with_suffix
from class_dist.data.listing import Box, Entry, Listing, Request
from class_dist.data.readers.values import number
from class_dist.errors import UserError
from class_dist.files import opening, read_json, reading

OPTIONS = ("split", "until", "after")
# The video (date, time and number), then the sample's index in it, in both spellings.
_NAME = re.compile(r"(\d{8}_\d{6}_\d+)(?:\.mp4_cropped)?_(\d+)_\d+")


def matches(request: Request) -> bool:
    stems = {image.stem for image in request.images}
    if "raw" in (image.parent.parent.name.lower() for image in request.images[:1]):
        return all(map(_NAME.fullmatch, stems))
    labels = [file for file in with_suffix(request.files, ".json") if file.stem in stems]
    return any(b'"box2d"' in opening(file) for file in labels[:50])


def _in_time(image: Path) -> tuple[Any, ...]:
    found = _NAME.fullmatch(image.stem)
    video, index = (found[1], int(found[2])) if found else ("", 0)
    return natural_key(image.parent), video, index, natural_key(image.name)


def _mark(request: Request, option: str, default: str, frames: int) -> int:
    text = request.options.get(option, default).removesuffix("%")
    if not re.fullmatch(r"\d*\.?\d+", text) or float(text) > 100:
        raise UserError(f"{request.path}: {option}= is a percentage of the stream, not {text!r}.")
    return round(frames * float(text) / 100)


def read(request: Request) -> Listing:
    stream = sorted(request.in_split(request.images), key=_in_time)
    marks = (_mark(request, *mark, len(stream)) for mark in (("after", "0"), ("until", "100")))
    images = stream[slice(*marks)]
    if not request.labels:
        return Listing.of_images(images)
    pairs, entries = pair_by_stem(request.images, with_suffix(request.files, ".json")), []
    for image in images:
        if image in pairs:
            entries.append(Entry(str(image), _boxes(pairs[image])))
        else:
            request.problems.add("image without a label file, left out", image)
    return Listing(entries) if entries else Listing.of_images(images)


def _boxes(file: Path) -> list[Box]:
    labels = read_json(file)
    with reading(file):
        labels = labels["DataList"] if isinstance(labels, dict) else labels
        if labels and "labels" in labels[0]:
            labels = labels[0]["labels"] or []
        boxes = []
        for label in labels:
            x0, y0, x1, y1 = (number(label["box2d"][key]) for key in ("x1", "y1", "x2", "y2"))
            boxes.append(Box(x0, y0, x1, y1, label["category"].strip()))
        return boxes
