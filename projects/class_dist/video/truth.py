"""The true tracks of clips, on one list of classes."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from class_dist.data.clips import Clip
from class_dist.data.dataset import class_indices, class_key, distinct_classes
from class_dist.errors import UserError
from class_dist.video.rows import CLASS, FRAME, SCORE, Rows, parse, refuse_repeats, stack

# What a row of the truth is. It stands where a detection has its score.
KIND, OBJECT, IGNORED, DISTRACTOR = SCORE, 0, 1, 2
_KINDS = {"object": OBJECT, "ignored": IGNORED, "distractor": DISTRACTOR}


class Truth(NamedTuple):
    clip: Clip
    frames: Sequence[int]  # Those that are scored. A range without end, if only the rows are known.
    size: tuple[int, int] | None
    rows: Rows  # With the CLASS -1 for what is not scored.


def on_frames(rows: Rows, frames: Sequence[int]) -> Rows:
    numbers = rows[:, FRAME].astype(np.int64)
    if isinstance(frames, range):
        in_step = (numbers - frames.start) % frames.step == 0
        return rows[in_step & (frames.start <= numbers) & (numbers < frames.stop)]
    return rows[np.isin(numbers, frames)]


def read_truths(
    clips: Sequence[tuple[Clip, Sequence[int], tuple[int, int] | None]],
    rename: Mapping[str, str] | None = None,
) -> tuple[list[Truth], list[str]]:
    """From each clip with its frames and their size. Also gives the names of the classes."""
    spellings: dict[str, int] = {}
    truths = []
    for clip, frames, size in clips:
        if clip.truth is None:
            raise UserError(f"The clip {clip.name} has no true tracks: it needs gt/gt.txt.")
        if not frames:
            raise UserError(f"The clip {clip.name} has no frame to score, in {clip.media}.")
        listed = []
        for row, numbers in parse(clip.truth):
            name, kind = clip.naming(numbers) or (None, "ignored")
            index = -1 if name is None else spellings.setdefault(name, len(spellings))
            listed.append((*row[:KIND], _KINDS[kind], index))
        rows = on_frames(stack(listed), frames)
        refuse_repeats(rows[rows[:, KIND] == OBJECT], clip.truth)
        truths.append(Truth(clip, frames, size, rows))
    new_names = {class_key(old): new for old, new in (rename or {}).items()}
    names = [new_names.get(class_key(name), name) for name in spellings]
    classes = distinct_classes(names)
    merged = np.array([*class_indices(names, classes), -1])
    for truth in truths:
        truth.rows[:, CLASS] = merged[truth.rows[:, CLASS].astype(int)]
    return truths, classes
