"""mAP50 over resampled test sets. Runs on the same data get the same draws, so they are paired."""

from collections.abc import Iterator

import numpy as np

from class_dist.evaluation.matches import Matches

DRAWS = 1000
_AT_ONCE = 50


def _draws(images: int) -> Iterator[np.ndarray]:
    """(images, draws): how often each image is in each resampled set."""
    random = np.random.default_rng(0)
    for _ in range(DRAWS // _AT_ONCE):
        yield random.multinomial(images, np.full(images, 1 / images), _AT_ONCE).T.astype(np.float32)


def resampled_map(matches: Matches) -> np.ndarray:
    """(DRAWS,), in percent."""
    return np.concatenate([weighted_map(matches, w) for w in _draws(len(matches.objects))])


def weighted_map(matches: Matches, weights: np.ndarray) -> np.ndarray:
    """mAP50 for each column of `weights`, as if each image were there that many times."""
    from scipy.sparse import coo_array

    areas = []
    for index, objects in enumerate(matches.objects.T @ weights):
        own = matches.classes == index
        images, correct = matches.images[own], matches.correct[own]
        # Precision matters only at the true positives: count the false ones between them by image.
        segments, shape = correct.cumsum()[~correct], (correct.sum() + 1, len(weights))
        between = coo_array(
            (np.ones(len(segments), np.float32), (segments, images[~correct])), shape
        )
        hits = weights[images[correct]]
        right, wrong = hits.cumsum(axis=0), (between @ weights)[:-1].cumsum(axis=0)
        precision = right / np.maximum(right + wrong, 1)
        interpolated = np.maximum.accumulate(precision[::-1])[::-1]
        areas.append((interpolated * hits).sum(axis=0) / np.where(objects, objects, np.nan))
    return 100 * np.ma.masked_invalid(areas).mean(axis=0).filled(np.nan)
