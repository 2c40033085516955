import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from class_dist.evaluation.average_precision import score_matches
from class_dist.evaluation.bootstrap import weighted_map
from class_dist.evaluation.matches import Matches


@given(st.integers(0, 10**6), st.integers(0, 40))
def test_weights_equal_repeating_the_images(seed, count):
    random = np.random.default_rng(seed)
    images, classes = random.integers(5, size=count), random.integers(3, size=count)
    correct, objects = random.random(count) < 0.5, random.integers(2, size=(5, 3))
    np.add.at(objects, (images[correct], classes[correct]), 1)
    objects[0, 0] += 1
    times = random.integers(4, size=5) + [1, 0, 0, 0, 0]

    names = ["a", "b", "c"]
    repeated = (np.repeat(part, times[images]) for part in (images, classes, correct))
    expected = score_matches(Matches(*repeated, np.repeat(objects, times, axis=0), names, ""))
    found = weighted_map(
        Matches(images, classes, correct, objects, names, ""), times[:, None] * 1.0
    )
    assert found[0] == pytest.approx(expected["AP50"])
