"""Finding and reading the file of tracks or detections that belongs to a clip."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from pathlib import Path

from class_dist.data.clips import WHOLE, Clip
from class_dist.data.folders import list_files, name_key, with_suffix
from class_dist.data.readers.mot import without_detector
from class_dist.errors import UserError
from class_dist.files import reading
from class_dist.video.rows import CLASS, FRAME, Rows, parse, read_rows, split, stack
from class_dist.video.settings import RECORD, Tracker, read_record

logger = logging.getLogger(__name__)


def files_for(clips: Sequence[Clip], place: Path, subfolder: str) -> dict[str, Path]:
    """By clip name: `<clip>.txt` or `.csv` in `place` or its `subfolder`, or `place` itself."""
    if not place.exists():
        raise UserError(f"{place}: no such file or folder.")
    if place.is_file() and len(clips) == 1:
        return {clips[0].name: place}
    folder = place / subfolder if (place / subfolder).is_dir() else place
    files = (
        with_suffix(list_files(folder, deep=False), ".csv", ".txt") if place.is_dir() else [place]
    )
    written = with_suffix(files, ".txt") if (place / RECORD).is_file() else []
    if len(written) == len(clips) == 1:  # `track` named it after the video, not its sequence.
        if written[0].stem != clips[0].name:
            logger.warning("Taking %s to belong to %s.", written[0], clips[0].name)
        return {clips[0].name: written[0]}
    named = {name_key(without_detector(file.stem)): file for file in files}
    named |= {name_key(file.stem): file for file in files}
    found = {
        clip.name: named.get(name_key(clip.name))
        or named.get(name_key(without_detector(clip.name)))
        for clip in clips
    }
    return {name: file for name, file in found.items() if file}


def notes_on(file: Path) -> tuple[list[str], Tracker, str]:
    """The class names, the tracker and the line that `track` noted, if it wrote `file`."""
    folder = file.parents[1] if file.parent.name == "detections" else file.parent
    if not (path := folder / RECORD).is_file():
        return [], Tracker(), "0.5"
    with reading(path):
        record = read_record(path)
        return (
            [str(name) for name in record["classes"]],
            Tracker().changed(path, {}),
            record["line"],
        )


def with_known_classes(rows: Rows, classes: Sequence[str], file: Path) -> Rows:
    """Without names, there is one class."""
    if not classes:
        rows[:, CLASS] = 0
    elif not ((rows[:, CLASS] >= 0) & (rows[:, CLASS] < len(classes))).all():
        raise UserError(f"{file} has a class number that is not from 1 to {len(classes)}.")
    return rows


def warn_of_late_rows(file: Path, last_row: float, clip: Clip, frames: Sequence[int]) -> None:
    if frames and (clip.span, clip.every) == (WHOLE, 1) and last_row > frames[-1] + clip.convert:
        logger.warning(
            "%s runs to frame %d, but %s ends at %d. The later rows are left out.",
            *(file, last_row, clip.name, frames[-1]),
        )


def stream(file: Path, clip: Clip, classes: Sequence[str]) -> Iterator[tuple[int, Rows]]:
    """A frame at a time. Only a file that is not in the order of its frames is held whole."""
    frames, last, in_order = clip.numbers(), 0.0, True
    for row, _ in parse(file):
        in_order, last = in_order and row[FRAME] >= last, max(last, row[FRAME])
    warn_of_late_rows(file, last, clip, frames)
    for frame, rows in _in_order(file, frames) if in_order else split(read_rows(file), frames):
        yield frame, with_known_classes(rows, classes, file)


def _in_order(file: Path, frames: Sequence[int]) -> Iterator[tuple[int, Rows]]:
    groups = groupby((row for row, _ in parse(file)), itemgetter(FRAME))
    rows: Iterable[tuple[float, ...]]
    stated, rows = 0.0, ()
    for frame in frames:
        while stated < frame:
            stated, rows = next(groups, (float("inf"), ()))
        yield frame, stack(rows if stated == frame else ())
