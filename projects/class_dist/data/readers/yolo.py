"""YOLO text labels, boxes or polygons, with or without a data.yaml."""

import os
import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

from class_dist.data.folders import images_among, list_files, pair_by_stem, with_suffix
from class_dist.data.listing import Box, Entry, Listing, Request
from class_dist.data.readers.values import numeric_rows
from class_dist.errors import UserError
from class_dist.files import opening, read_lines, read_yaml, reading

OPTIONS = ("split",)
_NAMES_KEY = re.compile(rb"\bnames\W*:", re.IGNORECASE)
_NAME_LISTS = ("classes.txt", "obj.names", "classes.names", "_darknet.labels", "labels.txt")


def _label_folder(folder: Path) -> Path:
    """`folder` with its last `images` replaced by `labels`, if that exists."""
    for parent in (folder, *folder.parents):
        if parent.name.lower() == "images":
            spellings = (parent.with_name(name) for name in ("labels", "Labels", "LABELS"))
            twins = (labels / folder.relative_to(parent) for labels in spellings)
            return next(filter(Path.is_dir, twins), folder)
    return folder


def _label_files(request: Request, images: list[Path]) -> tuple[dict[Path, Path], list[Path]]:
    """Each image's label file, and every label file that was considered."""

    def labels_among(files: list[Path]) -> list[Path]:
        files = with_suffix(files, ".txt")
        return [f for f in files if f.name.lower() not in _NAME_LISTS and f.name[0] != "."]

    folders, pairs, files = defaultdict(list), {}, []
    for image in images:
        folders[image.parent].append(image)
    for folder, held in folders.items():
        beside = labels_among(sorted(_label_folder(folder).glob("*")))
        pairs.update(pair_by_stem(held, beside))
        files += beside
    if not pairs:  # The labels may be in a folder of another name.
        files = labels_among(request.files)
        pairs = pair_by_stem(request.images, files)
    return pairs, files


def _config_file(request: Request) -> Path | None:
    """The data.yaml at the path, or the one above it when the path is a split's folder."""
    if request.path.is_file():
        return next(iter(with_suffix([request.path], ".yaml", ".yml")), None)
    for folder in (request.path, *request.path.parents[:2]):
        files = with_suffix(sorted(folder.glob("[!.]*")), ".yaml", ".yml")
        files = [file for file in files if file.is_file() and _NAMES_KEY.search(opening(file))]
        if files:
            return min(files, key=lambda file: file.stem.lower() != "data")
        if any((folder / name).is_file() for name in _NAME_LISTS):
            break  # These labels have names of their own; a data.yaml further up is another set's.
    return None


def matches(request: Request) -> bool:
    if request.path.is_file():
        return _config_file(request) is not None
    stems = {image.stem.casefold() for image in request.images}
    twins = {_label_folder(folder) for folder in {image.parent for image in request.images}}
    outside = [f for t in twins if not t.is_relative_to(request.path) for f in t.iterdir()]
    return any(f.stem.casefold() in stems for f in with_suffix(request.files + outside, ".txt"))


def read(request: Request) -> Listing:
    config_file = _config_file(request)
    config = read_yaml(config_file) if config_file else {}
    with reading(config_file or request.path):
        config = {key.lower(): value for key, value in config.items()}
        splits = {key: config[key] for key in ("train", "val", "valid", "test") if config.get(key)}
        if config_file and splits and request.path in (config_file, config_file.parent):
            images = _split_images(config_file, config, splits, request)
        else:
            if request.path.is_file():
                request = replace(request, path=request.path.parent)
            images = request.in_split(request.images)
        if not request.labels:
            return Listing.of_images(images)
        pairs, label_files = _label_files(request, images)
        names = _names(config, [*dict.fromkeys(file.parent for file in label_files), request.path])

    if not pairs:
        return Listing.of_images(images)
    for file in sorted(set(label_files) - set(pairs.values())):
        request.problems.add("label file without an image, left out", file)
    if not names:
        request.problems.add("no data.yaml or classes.txt, so classes are numbered", request.path)
    keypoints = "kpt_shape" in config
    entries = [
        Entry(str(image), _boxes(pairs[image], names, keypoints) if image in pairs else [])
        for image in images
    ]
    return Listing(entries, list(names.values()), normalised=True)


def _split_images(
    file: Path, config: dict[str, Any], splits: dict[str, Any], request: Request
) -> list[Path]:
    # `path` is often that of the machine that wrote the file, so its own folder is tried too.
    bases = [file.parent / config.get("path", ""), file.parent]

    def find(name: str, folders: list[Path]) -> Path:
        name = name.replace("\\", "/")
        # Roboflow's ../train/images means ./train/images.
        options = [base / n for n in (name.removeprefix("../"), name) for base in folders]
        return Path(os.path.normpath(next((p for p in options if p.exists()), options[0])))

    places = {
        split: [find(name, bases) for name in ([value] if isinstance(value, str) else value)]
        for split, value in splits.items()
    }
    # Roboflow names a test split whether or not it exported one.
    present = {split: paths for split, paths in places.items() if any(map(Path.exists, paths))}
    images = []
    for place in request.choose_split(present or places):
        if place.is_dir():
            images += images_among(list_files(place))
        elif images_among([place]):
            images.append(place)
        else:
            images += [find(text, [place.parent, *bases]) for _, text in read_lines(place)]
    return list(dict.fromkeys(images))


def _names(config: dict[str, Any], folders: list[Path]) -> dict[int, str]:
    names = config.get("names")
    if isinstance(names, dict):
        return {int(index): name.strip() for index, name in names.items()}
    if isinstance(names, list):
        return dict(enumerate(name.strip() for name in names))
    for level in range(3):  # Beside the labels first.
        for folder in folders:
            above = (folder, *folder.parents)[level : level + 1]
            for file in (file for parent in above for file in sorted(parent.glob("*"))):
                if file.name.lower() in _NAME_LISTS:
                    return dict(enumerate(text for _, text in read_lines(file)))
    return {}


def _boxes(file: Path, names: dict[int, str], keypoints: bool) -> list[Box]:
    boxes = []
    for line, (index, *values) in numeric_rows(file, columns=5):
        if not index.is_integer() or index < 0 or (names and index not in names):
            raise UserError(f"{file}, line {line}: there is no name for the class {index:g}.")
        if len(values) < 6 or keypoints:  # A fifth value is a detector's confidence.
            x, y, width, height = values[:4]
            corners = (x - width / 2, y - height / 2, x + width / 2, y + height / 2)
        else:
            points = values[: len(values) // 2 * 2]
            corners = (min(points[::2]), min(points[1::2]), max(points[::2]), max(points[1::2]))
        if max(corners) > 2:
            raise UserError(f"{file}, line {line}: YOLO coordinates are fractions, not pixels.")
        boxes.append(Box(*corners, names.get(int(index), str(int(index)))))
    return boxes
