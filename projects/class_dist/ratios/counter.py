"""Two linear regressions on frozen patch embeddings, which together count an image's objects."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from sklearn.linear_model import Ridge

_PENALTY = 30.0  # On squared weights, against a loss that is summed over objects.
_ITERATIONS = 40
# A patch counts half when its mass is a class's bar times its object's peak. The bar starts here,
# and falls for a class with few examples until its count reaches a part of its objects.
_BAR, _LEAST_COUNTED = 0.25, 0.6


class Examples(NamedTuple):
    """A sample of the source's patches. Each array has a row per patch."""

    features: np.ndarray
    mass: np.ndarray  # These two are a Density's.
    peak: np.ndarray
    weight: np.ndarray  # How many patches this one stands for.


def joined(parts: Sequence[Examples]) -> Examples:
    return Examples(*map(np.concatenate, zip(*parts, strict=True)))


def _log_shares(logits: np.ndarray) -> np.ndarray:
    """From (classes, patches), the log of a softmax with a last row for the background."""
    logits = np.vstack([logits, np.zeros_like(logits[0])])
    logits -= logits.max(axis=0)
    return logits - np.log(np.exp(logits).sum(axis=0))


def _above(bars: np.ndarray, strength: np.ndarray, peak: np.ndarray) -> np.ndarray:
    """Each class's count, from the patches that clear its bar.

    The plain sum of the mass would include the faint guesses that cover the whole image. Those
    follow the source's ratio, and grow where the image is unlike the source.
    """
    odds = (strength / bars[:, None]).clip(1e-6, 1e3) ** 3
    return (odds / (1 + odds)) @ peak


class Counter(NamedTuple):
    weights: np.ndarray  # (classes + 1, dimensions): each class's logit, then the log of the peak.
    biases: np.ndarray
    bars: np.ndarray

    def strength(self, patches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(classes, patches) of mass over peak, which is free of an object's size; and the peak."""
        outputs = self.weights @ patches.T + self.biases[:, None]
        peak = np.exp(outputs[-1].clip(-12, 0))
        return np.exp(_log_shares(outputs[:-1])[:-1]) / peak, peak

    def __call__(self, patches: np.ndarray) -> np.ndarray:
        """A number for each class that grows with its objects. Its unit differs by class."""
        return _above(self.bars, *self.strength(patches))


def _fit_mass(examples: Examples) -> tuple[np.ndarray, np.ndarray]:
    """Softmax regression. scikit-learn's has no soft targets, and no preconditioner."""
    features, mass, _, weight = examples
    targets = np.vstack([mass.T, (1 - mass.sum(axis=1)).clip(0)]) * weight
    per_patch, totals = targets.sum(axis=0), targets.sum(axis=1, keepdims=True) + 0.5
    focus = targets[:-1].sum(axis=0) + 1e-9
    focus /= focus.sum()
    centre = focus @ features
    features = features - centre
    # The loss curves as the objects' patches spread. In these units it is nearly round.
    spread, axes = np.linalg.eigh((features.T * focus) @ features)
    units = np.hstack([totals[:-1] * spread.clip(0) / 2 + _PENALTY, totals[:-1]]) ** -0.5

    def unpack(point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        point = point.reshape(units.shape).astype(np.float32) * units
        return point[:, :-1] @ axes.T, point[:, -1:] + np.log(totals[:-1] / totals[-1])

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        weights, biases = unpack(point)
        logs = _log_shares(weights @ features.T + biases)
        errors = (np.exp(logs) * per_patch - targets)[:-1]
        slopes = np.c_[(errors @ features + _PENALTY * weights) @ axes, errors.sum(axis=1)]
        value = _PENALTY / 2 * np.square(weights).sum() - (targets * logs).sum(dtype=float)
        return value, (slopes * units).ravel().astype(float)

    options = {"maxiter": _ITERATIONS}
    best = minimize(loss, np.zeros(units.size), jac=True, method="L-BFGS-B", options=options)
    weights, biases = unpack(best.x)
    return weights, biases[:, 0] - weights @ centre


def fit_counter(examples: Examples) -> Counter:
    weights, biases = _fit_mass(examples)
    importance = examples.mass.sum(axis=1) * examples.weight + 1e-9
    log_peak = np.log(examples.peak.clip(1e-6))
    peak = Ridge(_PENALTY).fit(examples.features, log_peak, importance)
    bars = np.full(len(biases), _BAR, np.float32)
    return Counter(np.vstack([weights, peak.coef_]), np.append(biases, peak.intercept_), bars)


def cross_fit(folds: Sequence[Examples], objects: np.ndarray) -> list[Counter]:
    """For each fold, a counter that learnt from the others. `objects` is each class's total."""
    counters = [fit_counter(joined([f for f in folds if f is not fold])) for fold in folds]
    unseen = [counter.strength(f.features) for counter, f in zip(counters, folds, strict=True)]
    strength, peak = map(np.hstack, zip(*unseen, strict=True))
    peak *= np.hstack([fold.weight for fold in folds])
    bars = counters[0].bars
    for _ in range(24):
        bars = np.where(_above(bars, strength, peak) < _LEAST_COUNTED * objects, 0.75 * bars, bars)
    return [counter._replace(bars=bars) for counter in counters]
