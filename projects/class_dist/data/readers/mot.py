"""MOTChallenge sequences, with their frames as images or as one video."""

import re
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from class_dist.data.folders import images_among, with_suffix
from class_dist.data.listing import Box, Entry, Listing, Request
from class_dist.data.readers.values import numeric_rows
from class_dist.data.video import VIDEO_SUFFIXES, video_frames
from class_dist.errors import UserError
from class_dist.files import read_lines

OPTIONS = ("split",)
_DISTRACTORS = {2, 7, 8, 12}

# From a row to its class name and whether it is ignored, or None to leave it out.
Naming = Callable[[list[float]], tuple[str, bool] | None]


def _sequences(request: Request) -> dict[Path, Path | None]:
    """Each sequence's folder, and its gt.txt if it has one."""
    found: dict[Path, Path | None] = {}
    for file in with_suffix(request.files, "seqinfo.ini", "gt.txt"):
        if file.name.lower() == "seqinfo.ini":
            found.setdefault(file.parent, None)
        elif file.name.lower() == "gt.txt" and file.parent.name.lower() == "gt":
            found[file.parents[1]] = file
    # MOT17 repeats every sequence for each of three public detectors.
    once = {re.sub(r"-(DPM|FRCNN|SDP)$", "", str(folder)): folder for folder in found}
    return {folder: found[folder] for folder in once.values()}


def matches(request: Request) -> bool:
    return request.path.is_dir() and bool(_sequences(request))


def read(request: Request) -> Listing:
    sequences = _sequences(request)
    if request.labels and any(sequences.values()):  # The official test split has no labels.
        for folder in [folder for folder, truth in sequences.items() if not truth]:
            request.problems.add("sequence without gt/gt.txt, left out", folder)
            del sequences[folder]
    contents = defaultdict(list)
    for file in request.files:
        contents[file.parent if file.parent in sequences else file.parents[1]].append(file)
    entries = []
    for marker in request.in_split([folder / "seqinfo.ini" for folder in sequences]):
        frames, truth = _frames(marker.parent, contents[marker.parent]), sequences[marker.parent]
        if truth and request.labels:
            entries += track_entries(truth, frames, _naming(truth), request)
        else:
            entries += Listing.of_images(frames.values()).entries
    return Listing(entries, labelled=any(sequences.values()))


def _frames(sequence: Path, files: list[Path]) -> dict[int, Path]:
    """By frame number, from 1."""
    images = images_among(files)
    images = [image for image in images if image.parent.name.lower() == "img1"] or images
    if not images:
        videos = with_suffix(files, *VIDEO_SUFFIXES)
        if len(videos) != 1:
            raise UserError(f"{sequence} needs its frames in img1/, or one video.")
        images = video_frames(videos[0])
    digits = [re.search(r"\d+$", image.stem) for image in images]
    numbers = [int(found[0]) for found in digits if found]
    # Frames that CVAT exports keep the names they came with, and count in their order.
    if len(set(numbers)) < len(images) or not all(image.stem.isdecimal() for image in images):
        return dict(enumerate(images, 1))
    return {n + (min(numbers) == 0): image for n, image in zip(numbers, images, strict=True)}


def _naming(truth: Path) -> Naming:
    names_file = truth.with_name("labels.txt")
    names = [text for _, text in read_lines(names_file)] if names_file.exists() else []
    distractors = _DISTRACTORS | ({6} if "MOT20" in truth.parents[1].name else set())

    def naming(row: list[float]) -> tuple[str, bool] | None:
        ignored = row[6:7] == [0]
        # Ten columns end in a world position (MOT15); nine end in a class and a visibility.
        kind = int(row[7]) if len(row) in (8, 9) and row[7] >= 0 else 1
        if names:
            return (names[kind - 1], ignored) if 0 < kind <= len(names) else None
        return ("person", ignored or kind != 1) if kind == 1 or kind in distractors else None

    return naming


def track_entries(
    truth: Path, frames: dict[int, Path], naming: Naming, request: Request
) -> list[Entry]:
    """Every frame of a sequence, with the boxes of its `frame,id,left,top,width,height,…` rows."""
    boxes: dict[float, list[Box]] = {frame: [] for frame in frames}
    for line, row in numeric_rows(truth, columns=6):
        frame, _, left, top, width, height = row[:6]
        if frame not in boxes:
            request.problems.add("box on a frame that is missing, left out", f"{truth}:{line}")
        elif (named := naming(row)) is None:
            request.problems.add("box of a class that is not scored, left out", f"{truth}:{line}")
        else:
            boxes[frame].append(Box(left - 1, top - 1, left - 1 + width, top - 1 + height, *named))
    return [Entry(str(image), boxes[frame]) for frame, image in frames.items()]
