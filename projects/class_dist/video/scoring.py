"""`eval-tracks`: files of tracks against the truth."""

import logging
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from class_dist.data.loading import load_truth_clips
from class_dist.errors import UserError
from class_dist.video import stored
from class_dist.video.counting import Line
from class_dist.video.metrics import Scorer
from class_dist.video.rows import FRAME, ID, Rows, read_rows, refuse_repeats
from class_dist.video.truth import Truth

logger = logging.getLogger(__name__)


def evaluate_tracks(
    truth: str | Path, tracks: str | Path, *, line: str | None = None, size: str | None = None
) -> dict[str, Any]:
    """`MOTA`, `HOTA`, `IDF1` and `nMAE` in percent, pooled and for each of `clips`.

    Args:
        line: where to count. By default where `track` did, else down the middle.
        size: WIDTHxHEIGHT, for a truth that comes without its frames.
    """
    clips = load_truth_clips(truth)
    files = stored.files_for(clips, Path(tracks).expanduser().absolute(), "data")
    if not files:
        raise UserError(f"{tracks} has no file named after a clip, such as {clips[0].name}.txt.")
    if unscored := [clip.name for clip in clips if clip.name not in files]:
        logger.warning(
            "Not scored, for want of a file in %s: %s. An empty file scores a clip as all missed.",
            *(tracks, ", ".join(unscored)),
        )
    classes, _, noted_line = stored.notes_on(next(iter(files.values())))
    scorer = Scorer.of_clips(
        [replace(c, stated_size=_size(size) or c.stated_size) for c in clips if c.name in files],
        Line.parse(line or noted_line),
    )
    if unsized := [known.clip.name for known in scorer.truths if known.size is None]:
        logger.warning("No nMAE: the size of %s's frames is unknown. Give --size.", unsized[0])
    found = (_read_tracks(files[known.clip.name], known, classes) for known in scorer.truths)
    return scorer.score(found, classes) | {"unscored": unscored}


def _size(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    if sides := re.fullmatch(r"([1-9][0-9]{0,8}) *[x×, ] *([1-9][0-9]{0,8})", text.lower()):
        return int(sides[1]), int(sides[2])
    raise UserError(f"--size takes WIDTHxHEIGHT in pixels, as in 640x480; not {text!r}.")


def _read_tracks(file: Path, truth: Truth, classes: Sequence[str]) -> Rows:
    rows = stored.with_known_classes(read_rows(file), classes, file)
    if (unnamed := rows[:, ID] == -1).any() and not unnamed.all():
        logger.warning("%s: %d rows with the id -1 are no track's.", file, unnamed.sum())
        rows = rows[~unnamed]
    refuse_repeats(rows, file)
    stored.warn_of_late_rows(file, rows[:, FRAME].max(initial=0), truth.clip, truth.frames)
    return rows
