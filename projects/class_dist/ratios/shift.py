"""The `counted` estimator: two witnesses to each class's shift, weighed by their errors.

A shift is the log of a class's target share over its source share. Shifts have a normal prior
around 0 whose scale is itself inferred, so that witnesses who see only noise move nothing.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, softmax

from class_dist.ratios.census import Census
from class_dist.ratios.estimators import COVERAGE, estimate_ratios, normalised

_SCALES = np.array([0.01, 0.05, 0.1, 0.2, 0.3, 0.45, 0.7, 1, 1.5, 2.2])  # Equally likely.
# The source cannot show how a witness errs in another domain. These are parts of the scale.
_COUNTER_ERROR, _CLIP_ERROR = 0.3, 0.7
_LOOK_ERROR = 0.8  # A new look may mislead both alike. It widens intervals, by Census.distance.
_ANY_OFFSET = 10  # A variance. What a witness says of all classes alike changes no share.


class Witness(NamedTuple):
    shift: np.ndarray  # Both per class.
    variance: np.ndarray  # From the finite number of images.
    error: float


def _relative(counts: np.ndarray) -> np.ndarray:
    return counts / counts.mean(axis=0).clip(1e-12)


def counter_witness(census: Census, source_images: int, target_images: int) -> Witness:
    """The counts' shift, enlarged by as much as the counter under-reacts on the source."""
    labelled, counted = _relative(census.labelled), _relative(census.source)
    objects = census.labelled.sum(axis=0)
    half_object = 0.5 / max(objects.sum(), 1)
    before, after = (
        normalised(counts.sum(axis=0) + 1e-12) + half_object
        for counts in (census.source, census.target)
    )
    # 1 if the count is in proportion to the objects, 0 if it ignores them. Between domains it
    # reacts more than between images, because its mistakes, too, follow the scene: hence the root.
    slope = ((counted - 1) * (labelled - 1)).mean(axis=0) / labelled.var(axis=0).clip(1e-12)
    slope = np.sqrt(np.where(labelled.var(axis=0) > 0, slope, objects > 0).clip(0.01, 1))
    # A rise is taken off a constant floor of mistakes. In a fall, the floor falls too.
    factor = after / before
    rise = np.maximum(factor, 1)
    shift = np.log1p((rise - 1) / slope) + np.log(factor / rise) / slope
    sampled = 1 / len(census.source) + 1 / len(census.target)
    few = objects.clip(0.1)  # The residuals of a few objects understate the error.
    noise = (counted - slope * labelled).var(axis=0) * sampled + 3 / few + 1 / few**2
    unseen = labelled.var(axis=0) * (sampled - 1 / source_images - 1 / target_images)
    return Witness(shift, noise / (1 - (1 - slope) / rise) ** 2 + unseen, _COUNTER_ERROR)


def clip_witness(source: np.ndarray, counts: np.ndarray, target: np.ndarray) -> Witness:
    """The shift in the paper's `squared`, from similarities and counts of (images, classes)."""
    before, after = (estimate_ratios(source, counts, s)["squared"] for s in (source, target))
    (images, classes), labelled = counts.shape, _relative(counts)
    centre = source.mean(axis=0, dtype=float)
    inverse = np.linalg.pinv(source - centre)
    residuals = labelled - (source - centre) @ (inverse @ labelled)
    leverage = np.square((target.mean(axis=0, dtype=float) - centre) @ inverse).sum()
    fitting = residuals.var(axis=0) * images / (images - classes - 1) * leverage
    sampling = labelled.var(axis=0) * (1 / images + 1 / len(target))
    return Witness(np.log(after / before), 4 * fitting + sampling, _CLIP_ERROR)  # 4: it squares.


def _posterior(witnesses: list[Witness], chance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The shifts and their covariance. `chance` is their variance between samples of one domain."""
    said = np.concatenate([witness.shift for witness in witnesses])
    seen = np.tile(np.eye(len(chance)), (len(witnesses), 1))
    offsets = np.kron(np.eye(len(witnesses)), np.full((len(chance),) * 2, _ANY_OFFSET))
    evidence, means, covariances = [], [], []
    for scale in _SCALES:
        prior = np.diag(chance + scale**2)
        errors = np.concatenate([w.variance + (w.error * scale) ** 2 for w in witnesses])
        spread = seen @ prior @ seen.T + offsets + np.diag(errors + 1e-9)
        precision = np.linalg.inv(spread)
        gain = prior @ seen.T @ precision
        evidence.append(-(said @ precision @ said + np.linalg.slogdet(spread)[1]) / 2)
        means.append(gain @ said)
        covariances.append(prior - gain @ seen @ prior)
    weights = softmax(evidence)
    mean = weights @ means
    between = np.cov(means, rowvar=False, aweights=weights, ddof=0)
    covariance = np.tensordot(weights, covariances, axes=1) + between
    # KL is least at a share's mean, which doubt about a real shift lifts above exp(mean).
    return mean + np.diag(covariance - covariances[0]).clip(0) / 2, covariance


def counted_ratio(
    census: Census, source: np.ndarray, counts: np.ndarray, target: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The ratio, and (classes, 2) intervals. The last three arguments are `estimate_ratios`'."""
    witnesses = [
        counter_witness(census, len(source), len(target)),
        clip_witness(source, counts, target),
    ]
    chance = _relative(counts).var(axis=0) * (1 / len(source) + 1 / len(target))
    shift, covariance = _posterior(witnesses, chance)
    ratio = softmax(np.log(counts.sum(axis=0)) + shift)

    covariance += np.eye(len(ratio)) * (_LOOK_ERROR * census.distance) ** 2
    # Each class's log-odds against all the others, to first order in the shifts.
    others = ratio * (1 - np.eye(len(ratio)))
    contrasts = np.eye(len(ratio)) - others / others.sum(axis=1, keepdims=True)
    deviation = np.sqrt(np.diag(contrasts @ covariance @ contrasts.T).clip(0))
    odds = np.exp(np.outer(deviation, [-1, 1]) * ndtri((1 + COVERAGE) / 2)) * ratio[:, None]
    half_object = 0.5 / (counts.sum(axis=1).mean() * len(target))  # Shares come in whole objects.
    bounds = odds / (odds + others.sum(axis=1, keepdims=True)) + [-half_object, half_object]
    return ratio, bounds.clip(0, 1)
