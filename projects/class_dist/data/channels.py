"""Sonar frames in three channels: raw, background-subtracted, and the change to the next frame.

As Kay et al. define them for Caltech Fish Counting, in two passes that hold two frames at a time.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np
from PIL import Image

Frames = Iterator[tuple[int, Image.Image]]
_GREY_SPREAD = 4  # Video compression leaves a grey pixel's channels about this far apart.


def is_grey(image: Image.Image) -> bool:
    return bool(np.ptp(np.asarray(image), axis=2).mean() < _GREY_SPREAD)


def _blurred(frames: Frames) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    import cv2

    shape = None
    for number, image in frames:
        grey = np.asarray(image.convert("L"))
        if grey.shape != (shape := shape or grey.shape):
            raise ValueError(f"frame {number} differs in size from the first.")
        yield number, grey, cv2.GaussianBlur(grey.astype(np.float32), (5, 5), 0)


def _background(frames: Frames) -> tuple[np.ndarray, float]:
    """The mean frame, and the furthest that any pixel strays from it."""
    blurred = (pixels for _, _, pixels in _blurred(frames))
    low = high = next(blurred)
    total, seen = low.astype(np.float64), 1
    for pixels in blurred:
        total, seen = total + pixels, seen + 1
        low, high = np.minimum(low, pixels), np.maximum(high, pixels)
    mean = (total / seen).astype(np.float32)
    return mean, float(np.maximum(high - mean, mean - low).max())


def three_channels(frames: Callable[[], Frames]) -> Frames:
    """Each of `frames()` but the last, which has no next."""
    background, reach = _background(frames())
    scale = 127.5 / (reach or 1)
    for (number, raw, this), (_, _, following) in pairwise(_blurred(frames())):
        channels = [raw, 127.5 + (this - background) * scale, np.abs(following - this) * scale]
        yield number, Image.fromarray(np.dstack(channels).clip(0, 255).astype(np.uint8))
