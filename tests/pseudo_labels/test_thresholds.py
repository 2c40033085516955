import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from class_dist.pseudo_labels.thresholds import RankedScores

FLOOR = 0.05


def literal_labels(scores, ratio, count, images):
    """Each class's best `ratio · count · images` detections, none of them below the floor."""
    return [
        [s for s in sorted(of_class, reverse=True)[: round(share * count * images)] if s >= FLOOR]
        for of_class, share in zip(scores, ratio, strict=True)
    ]


def literal_search(scores, ratio, images, tau):
    """Algorithm 1, a line at a time."""
    detections = sum(s >= FLOOR for of_class in scores for s in of_class)
    steps, last = 0, 0
    while True:
        steps += 1
        labels = sum(literal_labels(scores, ratio, steps / 10, images), [])
        if labels and sum(labels) / len(labels) < tau:
            return last
        if labels:
            last = steps / 10
        if len(labels) == detections or steps == 200:
            return last


@st.composite
def cases(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    sizes = draw(st.lists(st.integers(0, 60), min_size=1, max_size=5))
    scores = [rng.random(size) ** draw(st.sampled_from([0.3, 1, 4])) for size in sizes]
    return scores, rng.dirichlet(np.ones(len(sizes))), draw(st.integers(1, 30))


@given(cases(), st.floats(0.1, 0.95))
def test_the_search_is_the_algorithm(case, tau):
    scores, ratio, images = case
    found = RankedScores(scores, images, FLOOR).search_objects_per_image(ratio, tau, 0.1, cap=20)
    assert found == pytest.approx(literal_search(scores, ratio, images, tau))


@given(cases(), st.floats(0, 8))
def test_thresholds_pass_exactly_the_allowance(case, count):
    scores, ratio, images = case
    found = RankedScores(scores, images, FLOOR).thresholds(ratio, count, 0.2)
    for c, labels in enumerate(literal_labels(scores, ratio, count, images)):
        assert sorted(scores[c][scores[c] >= found.keep[c]], reverse=True) == labels
        assert found.labels[c] == len(labels)
        reliable = round(0.2 * len(labels))
        assert sorted(scores[c][scores[c] >= found.reliable[c]], reverse=True) == labels[:reliable]
        assert found.keep[c] >= FLOOR


def test_a_worked_example():
    # On 10 images each step of 0.1 allows one label. Means: .9 .85 .8 .725 .64 .55.
    ranked = RankedScores([np.array([0.1, 0.9, 0.3, 0.8, 0.5, 0.7])], 10, FLOOR)
    single = np.array([1.0])
    assert ranked.search_objects_per_image(single, 0.6, 0.1) == 0.5
    assert ranked.search_objects_per_image(single, 0.6, 0.1, cap=0.35) == 0.3
    found = ranked.thresholds(single, 0.5, 0.2)
    assert (found.keep, found.reliable, found.labels) == ([0.3], [0.9], [5])
    assert found.mean_score == pytest.approx(0.64)


def test_a_class_without_detections_or_allowance_gets_no_labels():
    ranked = RankedScores([np.array([0.9, 0.8]), np.array([]), np.array([0.99])], 2, FLOOR)
    found = ranked.thresholds(np.array([0.5, 0.49, 0.01]), 2, 0.2)
    assert found.keep == [0.8, math.inf, math.inf]


def test_an_unsure_teacher_gives_no_count():
    ranked, ratio = RankedScores([np.array([0.5, 0.4])], 1, FLOOR), np.array([1.0])
    assert ranked.search_objects_per_image(ratio, 0.6, 0.1) == 0
    assert not ranked.thresholds(ratio, 0, 0.2).active
