"""Boxes as a density over an image's patches: each object spreads a mass of 1."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from class_dist.data.dataset import Record, objects
from class_dist.ratios.embedding import Grid

PATCHES = 468  # In an image. DINOv2 then takes three times as long as CLIP.


class Density(NamedTuple):
    mass: np.ndarray  # (patches, classes)
    peak: np.ndarray  # (patches,): the mass at the centre of the objects that lie on the patch.


def grid_of(record: Record) -> Grid:
    """About PATCHES patches, as square as the image allows."""
    rows = min(max(round((PATCHES * record["height"] / record["width"]) ** 0.5), 1), PATCHES)
    return rows, round(PATCHES / rows)


def _profile(low: float, high: float, side: float, cells: int) -> np.ndarray:
    """A bell whose tails end at about the box's edges."""
    edges = np.linspace(0, side, cells + 1)
    mass = np.diff(ndtr((edges - (low + high) / 2) / ((high - low) / 4)))
    mass[mass < 0.05 * mass.max()] = 0
    return mass / mass.sum()


def density_of(record: Record, classes: int) -> Density:
    """Crowd and difficult boxes count toward no ratio, so they have no mass."""
    rows, columns = grid_of(record)
    mass, peak = np.zeros((rows * columns, classes), np.float32), np.zeros(rows * columns)
    for box in objects(record):
        x0, y0, x1, y1 = box["bbox"]
        down = _profile(y0, y1, record["height"], rows)
        bell = np.outer(down, _profile(x0, x1, record["width"], columns)).ravel()
        mass[:, box["category_id"]] += bell
        peak += bell * bell.max()
    return Density(mass, peak / np.maximum(mass.sum(axis=1), 1e-12))
