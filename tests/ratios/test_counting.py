import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from class_dist.ratios.census import Census
from class_dist.ratios.counter import Examples, cross_fit, fit_counter, joined
from class_dist.ratios.density import PATCHES, density_of, grid_of
from class_dist.ratios.estimators import kl_divergence, normalised
from class_dist.ratios.shift import counted_ratio

seeds = st.integers(0, 2**32)


@given(st.integers(1, 9000), st.integers(1, 9000), seeds)
def test_every_object_has_a_mass_of_one_and_a_crowd_has_none(width, height, seed):
    rng, boxes = np.random.default_rng(seed), []
    for index in range(6):
        corner = rng.uniform(0, 0.9, 2)
        box = np.r_[corner, corner + (1 - corner) * 10 ** rng.uniform(-4, 0, 2)]
        box *= [width, height] * 2
        boxes.append({"bbox": box, "category_id": index % 2, "iscrowd": index == 5})
    record = {"width": width, "height": height, "annotations": boxes}
    mass, peak = density_of(record, 3)
    assert mass.sum(axis=0) == pytest.approx([3, 2, 0], abs=1e-4)
    assert 2 / 3 * PATCHES <= len(mass) == np.prod(grid_of(record)) <= 4 / 3 * PATCHES
    assert np.array_equal(peak > 0, mass.any(axis=1))


def test_mass_lies_where_the_box_is():
    box = {"bbox": [600, 0, 640, 30], "category_id": 0, "iscrowd": 0}
    record = {"width": 640, "height": 224, "annotations": [box]}
    assert density_of(record, 1).mass.reshape(13, 36)[:2, 33:].sum() == pytest.approx(1)


def test_the_counter_counts_objects_whatever_their_size():
    rng = np.random.default_rng(0)

    def patches(kinds):
        """Background, a small and a large object of class 0, and a small one of class 1."""
        looks = np.array([[0, 0, 0], [6, 0, 0], [6, 0, 6], [0, 6, 0]])
        return (looks[kinds] + rng.normal(0, 0.3, (len(kinds), 3))).astype(np.float32)

    kinds = rng.choice(4, 4000, p=[0.6, 0.1, 0.2, 0.1])
    mass = np.array([[0, 0], [1, 0], [0.1, 0], [0, 1]], np.float32)[kinds]
    counter = fit_counter(Examples(patches(kinds), mass, mass.sum(1), np.ones(4000, np.float32)))
    image = patches([0] * 50 + [1] * 2 + [2] * 30 + [3])
    assert counter(image) == pytest.approx([2 + 3, 1], rel=0.2)


def simulated(seed, classes, spread, images=100):
    """`counted_ratio`'s arguments and the true ratio, for witnesses that miss and confuse."""
    rng = np.random.default_rng(seed)
    rates, recall = rng.uniform(0.3, 2, classes), rng.uniform(0.4, 1, classes)

    def domain(rates):
        counts = rng.poisson(rates, (images, classes))
        seen = rng.binomial(counts, recall) + rng.poisson(0.05, counts.shape)
        return counts, seen.astype(float), 20 + counts + rng.normal(size=counts.shape)

    counts, seen, similarities = domain(rates)
    truth, target_seen, target = domain(rates * np.exp(np.linspace(-spread, spread, classes)))
    census = Census(counts, seen, target_seen, np.array(0.0))
    return (census, similarities, counts, target), normalised(truth.sum(axis=0))


@settings(max_examples=15)
@given(seeds, st.sampled_from([2, 7, 80]))
def test_a_shift_is_followed_with_2_classes_or_80(seed, classes):
    arguments, true = simulated(seed, classes, spread=1.2)
    ratio, bounds = counted_ratio(*arguments)
    assert ratio.sum() == pytest.approx(1)
    assert ((bounds[:, 0] >= 0) & (bounds[:, 0] < ratio) & (ratio < bounds[:, 1])).all()
    source = normalised(arguments[2].sum(axis=0))
    assert kl_divergence(true, ratio) < kl_divergence(true, source) / 4


def test_without_a_shift_it_does_no_harm_and_its_intervals_cover():
    ours, source, covered = [], [], []
    for seed in range(30):
        arguments, true = simulated(seed, 6, spread=0)
        ratio, bounds = counted_ratio(*arguments)
        ours.append(kl_divergence(true, ratio))
        source.append(kl_divergence(true, normalised(arguments[2].sum(axis=0))))
        covered.append((bounds[:, 0] <= true) & (true <= bounds[:, 1]))
    assert np.mean(ours) < np.mean(source)
    assert 0.82 < np.mean(covered) < 0.98


@pytest.mark.filterwarnings("error")
def test_one_object_of_each_class_in_every_image_leaves_the_ratio_alone():
    (census, source, counts, target), _ = simulated(0, 2, spread=1)
    counts, seen = np.ones_like(counts), np.ones(counts.shape)
    census = census._replace(labelled=counts, source=seen, target=seen[:1])
    assert counted_ratio(census, source, counts, target[:1])[0] == pytest.approx([0.5, 0.5])


def test_the_bar_falls_for_a_class_that_is_hard_to_tell():
    rng, folds = np.random.default_rng(0), []
    for _ in range(3):
        kinds = rng.choice(3, 2000, p=[0.89, 0.1, 0.01])
        features = np.array([[0, 0], [6, 0], [0, 1]])[kinds] + rng.normal(size=(2000, 2))
        mass = np.eye(3)[kinds, 1:]
        folds.append(Examples(features, mass, mass.sum(axis=1), np.ones(2000)))
    objects = joined(folds).mass.sum(axis=0)
    counters = cross_fit(folds, objects)
    assert counters[0].bars[1] < counters[0].bars[0] == 0.25
    counted = sum(counter(fold.features) for counter, fold in zip(counters, folds, strict=True))
    assert 0.6 * objects[1] <= counted[1] < 1.5 * objects[1]
