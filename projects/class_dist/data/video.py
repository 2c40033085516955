"""Decoding a video, a frame at a time."""

from collections.abc import Container, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from PIL import Image

from class_dist.cache import file_stamp, open_cache
from class_dist.data.images import MAX_PIXELS
from class_dist.errors import UserError

VIDEO_SUFFIXES = (".mp4", ".avi", ".mov", ".mkv", ".webm", ".m4v", ".mpg", ".mpeg", ".wmv", ".mts")


class UnreadableVideo(UserError):
    pass


@contextmanager
def _opened(video: Path) -> Iterator[Any]:
    """A capture that has grabbed the first frame."""
    import cv2  # Slow to import, and most datasets have no video.

    if not video.is_file():
        raise UnreadableVideo(f"{video}: no such file")
    capture = cv2.VideoCapture(str(video))
    try:
        capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)  # Its default differs between releases.
        pixels = capture.get(cv2.CAP_PROP_FRAME_WIDTH) * capture.get(cv2.CAP_PROP_FRAME_HEIGHT)
        if pixels > MAX_PIXELS:
            raise UnreadableVideo(f"{video}: it has more than the limit of {MAX_PIXELS:,} pixels")
        if not capture.grab():
            raise UnreadableVideo(f"{video}: no frame can be decoded")
        yield capture
    finally:
        capture.release()


def decode(video: Path, wanted: Container[int], last: int) -> Iterator[tuple[int, Image.Image]]:
    """The `wanted` frames up to `last`, with their numbers, which count from 1."""
    with _opened(video) as capture:
        for number in range(1, last + 1):
            if number in wanted:
                pixels = capture.retrieve()[1]
                yield number, Image.frombytes("RGB", pixels.shape[1::-1], pixels, "raw", "BGR")
            if not capture.grab():
                break


def count_frames(video: Path) -> int:
    """By decoding to the end, once ever: the header's count can be wrong."""
    with _opened(video) as capture, open_cache("videos") as cache:
        stamp = file_stamp(video)
        if stamp not in cache:
            cache[stamp] = str(next(number for number in count(1) if not capture.grab()))
        return int(cache[stamp])


def frame_rate(video: Path) -> float:
    import cv2

    with _opened(video) as capture:
        return capture.get(cv2.CAP_PROP_FPS)
