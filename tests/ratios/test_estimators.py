import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from class_dist.ratios.estimators import estimate_ratios, kl_divergence


@st.composite
def sources(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    classes = draw(st.integers(2, 8))
    counts = rng.poisson(rng.uniform(0.2, 4, classes), (60, classes))
    counts[0], counts[1] = 1, 0
    return 20 + counts * 0.3 + rng.normal(size=counts.shape), counts, rng


@given(sources())
def test_estimators_follow_their_formulas(source):
    similarities, counts, rng = source
    target = similarities[:20] + rng.normal(scale=4, size=counts.shape[1])

    def regress(outcomes):
        design = np.column_stack([similarities, np.ones(len(counts))])
        return np.append(target.mean(axis=0), 1) @ np.linalg.lstsq(design, outcomes)[0]

    shares = np.array([row / row.sum() if row.any() else row for row in counts])
    absolute, relative = regress(counts), regress(shares) * counts.sum() / len(counts)
    absolute[absolute <= 0], relative[relative <= 0] = 0.01, 0.01
    expected = {
        "absolute": absolute,
        "relative": relative,
        "merged": (absolute * relative) ** 0.5,
        "squared": absolute * relative / counts.sum(axis=0),
    }
    for name, ratio in estimate_ratios(similarities, counts, target).items():
        assert ratio == pytest.approx(expected[name] / expected[name].sum())


@given(sources())
def test_without_a_shift_the_absolute_ratio_is_the_sources(source):
    similarities, counts, _ = source
    ratio = estimate_ratios(similarities, counts, similarities)["absolute"]
    assert ratio == pytest.approx(counts.sum(axis=0) / counts.sum())


def test_kl_by_hand():
    kl = kl_divergence(np.array([0.5, 0.5, 0]), np.array([0.25, 0.5, 0.25]))
    assert kl == pytest.approx(0.5 * math.log(2))
