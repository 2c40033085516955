"""Generated sonar-like clips of fish, in the layout of Caltech Fish Counting."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter

from class_dist.files import atomic_write, write_text

WIDTH, HEIGHT = 160, 96
_Y, _X = np.mgrid[:HEIGHT, :WIDTH] + 0.5


class River(NamedTuple):
    rocks: int  # Echoes like a fish's, that stay where they are.
    speckle: float
    echo: float  # A fish's brightness, of 255.
    silt: int  # Specks that drift with the current.


CLEAR, MURKY = River(6, 0.12, 130, 0), River(14, 0.3, 85, 10)


def _blob(x: float, y: float, length: float, girth: float) -> np.ndarray:
    return np.exp(-((((_X - x) * 2 / length) ** 2 + ((_Y - y) * 2 / girth) ** 2) ** 2))


def _bed(rng: np.random.Generator, river: River) -> np.ndarray:
    bed = 35 + 150 * gaussian_filter(rng.normal(size=_X.shape), 6)
    for x, y, length, girth in rng.uniform((0, 0, 8, 6), (WIDTH, HEIGHT, 28, 12), (river.rocks, 4)):
        bed += rng.uniform(30, 70) * _blob(x, y, length, girth)
    return bed


def write_clip(root: Path, location: str, name: str, river: River, frames: int, seed: int) -> None:
    """Four fish, each in its own lane. Most swim to the right, and not all cross the middle."""
    rng = np.random.default_rng(seed)
    bed, rows = _bed(rng, river), []
    speeds = rng.uniform(2, 3.5, 4) * rng.choice([1, -1], 4, p=[0.7, 0.3])
    starts = WIDTH / 2 - speeds * rng.uniform(0.2, 1.2, 4) * frames
    lanes, lengths = (np.arange(4) + rng.uniform(0.4, 0.6, 4)) * HEIGHT / 4, rng.uniform(22, 32, 4)
    silt = rng.uniform((0, 0), (WIDTH, HEIGHT), (river.silt, 2))
    for frame in range(frames):
        echoes = bed.copy()
        for x, y in silt:
            echoes += 0.6 * river.echo * _blob((x - 1.5 * frame) % WIDTH, y, 6, 5)
        for fish, length in enumerate(lengths):
            x, y = starts[fish] + speeds[fish] * frame, lanes[fish] + 2 * np.sin(frame / 3 + fish)
            if length / 2 <= x <= WIDTH - length / 2:
                echoes += river.echo * rng.uniform(0.6, 1.1) * _blob(x, y, length, length / 2.5)
                box = (x - length / 2 + 1, y - length / 5 + 1, length, length / 2.5)
                cells = ",".join(f"{value:.2f}" for value in box)
                rows.append(f"{frame + 1},{fish + 1},{cells},-1,-1,-1,-1\n")
        echoes *= rng.gamma(river.speckle**-2, river.speckle**2, echoes.shape)
        with atomic_write(root / "frames/raw" / location / name / f"{frame}.jpg") as file:
            Image.fromarray(echoes.clip(0, 255).astype(np.uint8)).save(file, "JPEG", quality=90)
    write_text(root / "annotations" / location / name / "gt.txt", "".join(rows))


def write_location(
    root: Path, location: str, river: River, clips: int, seed: int, frames: int = 40
) -> str:
    """Returns the location's name as data, in three channels."""
    for clip in range(1, clips + 1):
        write_clip(root, location, f"{location}_{clip}", river, frames, 1000 * seed + clip)
    return f"{root}::format=cfc,split={location},channels=3"
