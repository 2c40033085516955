"""Boxes in a clip as rows of an array, to and from MOTChallenge's text."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from class_dist.data.dataset import Record
from class_dist.data.readers.mot import class_number
from class_dist.data.readers.values import numeric_rows
from class_dist.errors import UserError
from class_dist.evaluation.average_precision import Detections

# (n, 8). BOX is XYXY in pixels from 0, and CLASS counts from 0. Detections have the ID -1.
Rows = np.ndarray
FRAME, ID, BOX, SCORE, CLASS = 0, 1, slice(2, 6), 6, 7
# Every frame of a clip in order, with its number: also those that have no rows.
Stream = Iterable[tuple[int, Rows]]

_LARGEST = 1e15  # Frames and ids stay whole numbers up to here.


def stack(rows: Iterable[np.ndarray | tuple[float, ...]]) -> Rows:
    return np.fromiter(rows, np.dtype((np.float64, 8)))


def joined(stream: Stream) -> Rows:
    return np.concatenate([stack([]), *(rows for _, rows in stream)])


def split(rows: Rows, frames: Iterable[int]) -> Iterator[tuple[int, Rows]]:
    rows = rows[np.argsort(rows[:, FRAME], kind="stable")]
    numbers = rows[:, FRAME].astype(np.int64)
    for frame in frames:
        yield frame, rows[numbers.searchsorted(frame) : numbers.searchsorted(frame, "right")]


def in_sequence(records: Iterable[Record], found: Mapping[Any, Rows]) -> Iterator[tuple[int, Rows]]:
    """A clip's records as a stream, given rows by `image_id`."""
    for record in records:
        rows = found.get(record["image_id"], stack([])).copy()
        rows[:, FRAME] = record["frame"]
        yield record["frame"], rows


def from_detections(frame: int, found: Detections, least_score: float) -> Rows:
    """Rounded as `as_text` rounds, so that stored detections give the same tracks."""
    place = np.tile([frame, -1.0], (len(found.scores), 1))
    boxes, scores = (np.asarray(part, np.float64) for part in (found.boxes, found.scores))
    rows = np.column_stack([place, boxes.round(2), scores.round(4), found.classes])
    return rows[rows[:, SCORE] >= least_score]


def as_text(rows: Rows, with_classes: bool) -> str:
    """`frame,id,left,top,width,height,score`, then `-1,-1,-1`, or the class from 1 and `-1`."""
    return "".join(
        f"{frame:.0f},{id:.0f},{x0 + 1:.2f},{y0 + 1:.2f},{x1 - x0:.2f},{y1 - y0:.2f},{score:.4f},"
        + (f"{kind + 1:.0f},-1\n" if with_classes else "-1,-1,-1\n")
        for frame, id, x0, y0, x1, y1, score, kind in rows.tolist()
    )


def parse(path: Path) -> Iterator[tuple[tuple[float, ...], list[float]]]:
    """Each line as a row, and as the numbers that it states. Without a score, it has 1."""
    for line, numbers in numeric_rows(path, columns=6):
        frame, id, left, top, width, height, *rest = numbers
        if not (frame >= 1 and frame.is_integer() and id.is_integer()):
            raise UserError(
                f"{path}, line {line}: a row starts with a frame, counted from 1, and an id, both "
                f"whole; not with {frame:g} and {id:g}."
            )
        if max(map(abs, numbers)) > _LARGEST:
            raise UserError(f"{path}, line {line}: a number is past the limit of {_LARGEST:g}.")
        score = rest[0] if rest and rest[0] != -1 else 1.0
        box = (left - 1, top - 1, left - 1 + width, top - 1 + height)
        yield (frame, id, *box, score, class_number(numbers) - 1), numbers


def read_rows(path: Path) -> Rows:
    return stack(row for row, _ in parse(path))


def refuse_repeats(rows: Rows, path: Path) -> None:
    pairs, uses = np.unique(rows[:, [FRAME, ID]], axis=0, return_counts=True)
    for frame, id in pairs[uses > 1][:1]:
        hint = " If these are detections, `class-dist track` links them." * bool(id == -1)
        raise UserError(f"{path}: frame {frame:.0f} has the id {id:.0f} twice.{hint}")
