"""MOTChallenge sequences, with their frames as images or as one video."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from class_dist.data.clips import Clip, Naming
from class_dist.data.folders import images_among, with_suffix
from class_dist.data.listing import Listing, Request
from class_dist.data.readers import sequences
from class_dist.data.video import VIDEO_SUFFIXES
from class_dist.errors import UserError
from class_dist.files import opening, read_lines

OPTIONS = sequences.OPTIONS
_DISTRACTORS = {2, 7, 8, 12}


def _sequences(request: Request) -> dict[Path, Path | None]:
    """Each sequence's folder, and its gt.txt if it has one."""
    found: dict[Path, Path | None] = {}
    for file in with_suffix(request.files, "seqinfo.ini", "gt.txt"):
        if file.name.lower() == "seqinfo.ini":
            found.setdefault(file.parent, None)
        elif file.name.lower() == "gt.txt" and file.parent.name.lower() == "gt":
            found[file.parents[1]] = file
    # MOT17 repeats every sequence for each of three public detectors.
    once = {without_detector(str(folder)): folder for folder in found}
    return {folder: found[folder] for folder in once.values()}


def without_detector(name: str) -> str:
    return re.sub(r"-(DPM|FRCNN|SDP)$", "", name)


def matches(request: Request) -> bool:
    return request.path.is_dir() and bool(_sequences(request))


def clips(request: Request) -> list[Clip]:
    truths = _sequences(request)
    if request.labels and any(truths.values()):  # The official test split has no labels.
        for folder in [folder for folder, truth in truths.items() if not truth]:
            request.problems.add("sequence without gt/gt.txt, left out", folder)
            del truths[folder]
    contents = defaultdict(list)
    for file in request.files:
        contents[file.parent if file.parent in truths else file.parents[1]].append(file)
    folders = [mark.parent for mark in request.in_split([f / "seqinfo.ini" for f in truths])]
    found = [
        _clip(folder, contents[folder], truths[folder] if request.labels else None)
        for folder in folders
    ]
    return sequences.chosen(found, request)


def bare_clips(request: Request) -> list[Clip]:
    """Files of true tracks that come without their sequences."""
    files = request.files if request.path.is_file() else with_suffix(request.files, ".txt", ".csv")
    own_folders = [file for file in files if file.stem.lower() == "gt"]
    beside = [f for f in files if request.path in (f, f.parent) and f.name != "labels.txt"]
    found = [
        Clip(file.parent.name if own_folders else file.stem, None, file, naming_for(file))
        for file in own_folders or beside
    ]
    if not found:
        raise UserError(f"{request.path} has no true tracks: no gt/gt.txt, and no <clip>.txt.")
    return sequences.chosen(found, request)


def read(request: Request) -> Listing:
    return sequences.listing(clips(request), request)


def _clip(folder: Path, files: list[Path], truth: Path | None) -> Clip:
    places = dict.fromkeys(image.parent for image in images_among(files))
    videos = with_suffix(files, *VIDEO_SUFFIXES)
    found = [p for p in places if p.name.lower() == "img1"] or videos or list(places)
    text = b"\n".join(map(opening, with_suffix(files, "seqinfo.ini"))).lower()
    stated = {key: float(value) for key, value in re.findall(rb"(\w+) *= *(\d+\.?\d*)", text)}
    width, height = int(stated.get(b"imwidth", 0)), int(stated.get(b"imheight", 0))
    return Clip(
        folder.name,
        media=found[0] if len(found) == 1 else None,
        truth=truth,
        naming=naming_for(truth) if truth else Clip.naming,
        stated_size=(width, height) if width and height else None,
        stated_rate=stated.get(b"framerate"),
    )


def _class_names(rows: Path) -> list[str]:
    """CVAT's labels.txt, beside the file of `rows`."""
    file = rows.with_name("labels.txt")
    return [text for _, text in read_lines(file)] if file.exists() else []


def class_number(row: Sequence[float]) -> int:
    """Ten columns end in a world position (MOT15); nine end in a class and a visibility."""
    return int(row[7]) if len(row) in (8, 9) and row[7] >= 0 else 1


def naming_for(truth: Path) -> Naming:
    names = _class_names(truth)
    distractors = _DISTRACTORS | ({6} if "MOT20" in "".join(truth.parts[-3:]) else set())

    def naming(row: Sequence[float]) -> tuple[str, str] | None:
        kind, number = "ignored" if len(row) > 6 and row[6] == 0 else "object", class_number(row)
        if names:
            return (names[number - 1], kind) if 0 < number <= len(names) else None
        if number in distractors:
            return "person", "distractor"
        return ("person", kind) if number == 1 else None

    return naming
