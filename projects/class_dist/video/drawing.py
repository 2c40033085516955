"""A video of a clip with its tracks, the counting line and the counts so far."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw

from class_dist.data.clips import Clip
from class_dist.errors import UserError
from class_dist.report.drawing import draw
from class_dist.video.counting import Line
from class_dist.video.rows import Rows

Show = Callable[[int, Rows, Mapping[str, int]], None]


def _with_line(image: Image.Image, line: Line) -> Image.Image:
    start, end = np.array(line.start), np.array(line.end)
    reach = 2 * (end - start) / np.linalg.norm(end - start)  # Past the frame's edges.
    ends = [tuple(point * image.size) for point in (start - reach, start + reach)]
    ImageDraw.Draw(image).line(ends, "white", max(1, image.width // 320))
    return image


@contextmanager
def drawing(
    path: Path, clip: Clip, size: tuple[int, int], line: Line, classes: Sequence[str]
) -> Iterator[Show]:
    """A function to call with each frame's tracks. It decodes the clip anew, so holds no frames."""
    width = max(size[0], 640) // 2 * 2  # The codec needs even sides.
    shape = (width, max(2, round(size[1] * width / size[0] / 2) * 2))
    partial, images = path.with_name(f".{path.stem}.partial.mp4"), clip.images()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}.") from error
    writer = cv2.VideoWriter(
        str(partial), cv2.VideoWriter.fourcc(*"mp4v"), clip.frame_rate(), shape
    )
    upcoming = next(images, None)

    def show(frame: int, rows: Rows, counts: Mapping[str, int]) -> None:
        nonlocal upcoming
        if upcoming is None or upcoming[0] != frame:  # It could not be read.
            return
        marks = [
            (box, int(id), f"{classes[int(kind)]} " * (len(classes) > 1) + f"{id:.0f}")
            for _, id, *box, _, kind in rows.tolist()
        ]
        title = "   ".join(f"{direction} {count}" for direction, count in counts.items())
        picture = draw(_with_line(upcoming[1], line), marks, width, title).resize(shape)
        writer.write(cv2.cvtColor(np.asarray(picture), cv2.COLOR_RGB2BGR))
        upcoming = next(images, None)

    try:
        if not writer.isOpened():
            raise UserError(f"Cannot write {path}, as MPEG-4 of {shape[0]} × {shape[1]} pixels.")
        yield show
        writer.release()
        partial.replace(path)
    finally:
        writer.release()
        partial.unlink(missing_ok=True)
