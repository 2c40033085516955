"""Finding files in the folders that users bring."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from class_dist.data.images import IMAGE_SUFFIXES
from class_dist.errors import UserError
from class_dist.files import reading

MAX_FOLDER_DEPTH = 32


def natural_key(name: object) -> list[Any]:
    """Sorts 2.jpg before 10.jpg."""
    parts = re.split(r"([0-9]+)", str(name))
    return [(int(part), part) if index % 2 else part for index, part in enumerate(parts)]


def name_key(name: str) -> str:
    """What survives a copy between systems, which differ in letter case and Unicode form."""
    return unicodedata.normalize("NFC", name).casefold()


def _children(folder: Path, folders_only: bool = False) -> list[os.DirEntry[str]]:
    with reading(folder), os.scandir(folder) as scan:
        shown = (c for c in scan if c.name[0] != "." and c.name not in ("__MACOSX", "lost+found"))
        wanted = (child for child in shown if not folders_only or child.is_dir())
        return sorted(wanted, key=lambda child: natural_key(child.name))


def subfolders(folder: Path) -> list[Path]:
    return [folder / child.name for child in _children(folder, folders_only=True)]


def list_files(folder: Path, deep: bool = True) -> list[Path]:
    """Files under `folder` in natural order, through links, without hidden files."""
    files: list[Path] = []
    seen: set[str] = set()

    def visit(current: Path, depth: int) -> None:
        real = os.path.realpath(current)
        if real in seen:  # Reached again through a link.
            return
        seen.add(real)
        if depth > MAX_FOLDER_DEPTH:
            raise UserError(f"{current} is nested past the limit of {MAX_FOLDER_DEPTH} folders.")
        for child in _children(current):
            if child.is_dir():
                if deep:
                    visit(current / child.name, depth + 1)
            elif child.is_file() or child.is_symlink():  # A broken link is reported when read.
                files.append(current / child.name)

    visit(folder, 0)
    return files


def with_suffix(files: Iterable[Path], *suffixes: str) -> list[Path]:
    return [file for file in files if file.name.lower().endswith(suffixes)]


def images_among(files: Iterable[Path]) -> list[Path]:
    return with_suffix(files, *IMAGE_SUFFIXES)


def pair_by_stem(images: Iterable[Path], labels: Iterable[Path]) -> dict[Path, Path]:
    """Each image's label file: `x.jpg` goes with `x.xml` or `x.jpg.xml`, in any folder.

    Where a stem repeats, as frame numbers do, the label goes to the image that shares most of its
    folders.
    """
    # Images by stem and by each folder name above them, so that a stem that repeats in thousands
    # of clips is not compared with all of its namesakes.
    index: dict[tuple[str, str], list[Path]] = defaultdict(list)
    for image in images:
        for name in {name_key(image.stem), name_key(image.name)}:
            for folder in {"", *image.parts[1:-1]}:
                index[name, folder].append(image)
    pairs: dict[Path, Path] = {}
    for label in labels:
        keys = [(name_key(label.stem), folder) for folder in ("", *label.parts[1:-1])]
        candidates = min((index[key] for key in keys if key in index), key=len, default=[])
        if len(candidates) > 1:
            shared = [len(set(image.parts[:-1]) & set(label.parts)) for image in candidates]
            candidates = [c for c, n in zip(candidates, shared, strict=True) if n == max(shared)]
            candidates = [c for c in candidates if c.parent == label.parent] or candidates
        if len(candidates) > 1:
            raise UserError(f"{label} could belong to {candidates[0]} or to {candidates[1]}.")
        for image in candidates:
            if image in pairs:
                raise UserError(f"{image} has two label files: {pairs[image]} and {label}.")
            pairs[image] = label
    return pairs
