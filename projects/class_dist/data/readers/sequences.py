"""What the formats that hold clips share: their options, and listing their frames."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from class_dist.data.clips import WHOLE, Clip
from class_dist.data.listing import Box, Entry, Listing, Request
from class_dist.data.readers.values import numeric_rows
from class_dist.data.video import UnreadableVideo
from class_dist.errors import UserError

OPTIONS = ("split", "clips", "span", "every", "limit", "channels")


def _count(request: Request, option: str) -> int | None:
    text = request.options.get(option)
    if text is not None and not re.fullmatch(r"0*[1-9][0-9]{0,17}", text):
        raise UserError(f"{request.path}: {option}= takes a whole number from 1, not {text!r}.")
    return int(text) if text else None


def _range(request: Request, option: str) -> range:
    text = request.options.get(option, "-")
    if ends := re.fullmatch(r"([0-9]{0,18})\s*-\s*([0-9]{0,18})", text):
        first, last = int(ends[1] or 1), int(ends[2] or WHOLE[-1])
        if 1 <= first <= last:
            return range(first, last + 1)
    raise UserError(f"{request.path}: {option}= takes a range like 1-300 or 301-, not {text!r}.")


def chosen(clips: Sequence[Clip], request: Request) -> list[Clip]:
    """The clips as the options ask for them, each under a name of its own."""
    channels, places = request.options.get("channels", "raw"), _range(request, "clips")
    if channels not in ("raw", "3"):
        raise UserError(f"{request.path}: channels= takes raw or 3, not {channels!r}.")
    if clips and places.start > len(clips):
        raise UserError(f"{request.path} has {len(clips)} clips, so clips= leaves none.")
    span, every = _range(request, "span"), _count(request, "every") or 1
    uses = Counter(clip.name.casefold() for clip in clips)
    return [
        replace(
            clip,
            name=clip.name if uses[clip.name.casefold()] == 1 else _full_name(clip, request.path),
            truth=clip.truth if request.labels else None,
            span=span,
            every=every,
            convert=channels == "3",
        )
        for clip in clips[places.start - 1 : places.stop - 1]
    ]


def _full_name(clip: Clip, root: Path) -> str:
    """With the folders above it, which tell it from its namesakes."""
    place = clip.media or clip.truth or root
    return "_".join([root.name, *place.parts[len(root.parts) :]])


def listing(clips: Sequence[Clip], request: Request, classes: Sequence[str] = ()) -> Listing:
    """A clip at a time, so that a frame that the options leave out never gets an entry."""
    stride, seen, entries = 1, 0, []
    if limit := _count(request, "limit"):
        stride = math.ceil(sum(len(_numbers(clip, None)) for clip in clips) / limit) or 1
    for clip in clips:
        if clip.media is None:
            raise UserError(f"{request.path}: {clip.name} needs its frames in img1/, or one video.")
        numbers = _numbers(clip, request)
        if files := clip.files(numbers[-seen % stride :: stride]) if numbers else {}:
            boxes = _boxes(clip, files, request)
            entries += [Entry(str(f), boxes[n], place=(clip, n)) for n, f in files.items()]
        seen += len(numbers)
    return Listing(entries, list(classes), labelled=any(clip.truth for clip in clips))


def _numbers(clip: Clip, request: Request | None) -> Sequence[int]:
    try:
        return clip.numbers()
    except UnreadableVideo as error:
        if request:
            request.problems.add("unreadable video, left out", error)
        return ()


def _boxes(clip: Clip, frames: Mapping[int, Path], request: Request) -> dict[float, list[Box]]:
    boxes: dict[float, list[Box]] = {frame: [] for frame in frames}
    if not clip.truth:
        return boxes
    present = set(replace(clip, every=1, convert=False).numbers())
    for line, row in numeric_rows(clip.truth, columns=6):
        frame, _, left, top, width, height = row[:6]
        where = f"{clip.truth}:{line}"
        if frame not in boxes:
            if frame not in present and (clip.span == WHOLE or int(frame) in clip.span):
                request.problems.add("box on a frame that is missing, left out", where)
        elif (named := clip.naming(row)) is None:
            request.problems.add("box of a class that is not scored, left out", where)
        else:
            corners = (left - 1, top - 1, left - 1 + width, top - 1 + height)
            boxes[frame].append(Box(*corners, named[0], ignored=named[1] != "object"))
    return boxes
