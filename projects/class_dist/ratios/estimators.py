"""The names of the estimators of a target's class ratio, and the paper's four."""

import numpy as np

DEFAULT_ESTIMATOR = "counted"
ESTIMATORS = (DEFAULT_ESTIMATOR, "squared", "merged", "absolute", "relative")
COVERAGE = 0.9  # Of the default estimator's intervals.
_SMALLEST_COUNT = 0.01  # Stands in for a predicted count that is not positive.


def normalised(counts: np.ndarray) -> np.ndarray:
    return counts / counts.sum()


def estimate_ratios(
    source_similarities: np.ndarray, source_counts: np.ndarray, target_similarities: np.ndarray
) -> dict[str, np.ndarray]:
    """The paper's ratios. The arguments are (images, classes); every class has an object."""
    from sklearn.linear_model import LinearRegression  # Slow to import, and --help lists these.

    def at_target_mean(outcomes: np.ndarray) -> np.ndarray:
        fit = LinearRegression().fit(source_similarities.astype(np.float64), outcomes)
        return fit.predict(target_similarities.mean(axis=0, keepdims=True, dtype=np.float64))[0]

    def as_ratio(counts: np.ndarray) -> np.ndarray:
        return normalised(np.where(counts > 0, counts, _SMALLEST_COUNT))

    objects = source_counts.sum(axis=1, keepdims=True)
    absolute = as_ratio(at_target_mean(source_counts))
    relative = as_ratio(at_target_mean(source_counts / np.maximum(objects, 1)) * objects.mean())
    return {
        "squared": normalised(absolute * relative / normalised(source_counts.sum(axis=0))),
        "merged": normalised(np.sqrt(absolute * relative)),
        "absolute": absolute,
        "relative": relative,
    }


def kl_divergence(true: np.ndarray, predicted: np.ndarray) -> float:
    """KL(true ‖ predicted), in nats."""
    present = true > 0
    return float((true[present] * np.log(true[present] / predicted[present])).sum())
