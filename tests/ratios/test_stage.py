import json
import os
import shutil

import numpy as np
import pytest
from PIL import Image

from class_dist import UserError, class_ratios, load_dataset
from class_dist.cli.ratios import ratios as summary
from class_dist.demo.scenes import write_scenes
from class_dist.ratios import census
from class_dist.ratios.embedding import Embedder
from class_dist.ratios.estimators import ESTIMATORS
from class_dist.ratios.prompts import plural, prompts_for
from class_dist.ratios.stage import ClassRatios, predict_ratios, read_ratios


@pytest.mark.parametrize(
    "name, expected",
    [
        ("person", "people"),
        ("Bus", "buses"),
        ("traffic_light", "traffic lights"),
        ("wine glass", "wine glasses"),
        ("knife", "knives"),
        ("sheep", "sheep"),
        ("goose", "geese"),
        ("cars", "cars"),
        ("people", "people"),
        ("skis", "skis"),
        ("汽车", "汽车"),
    ],
)
def test_plurals(name, expected):
    assert plural(name) == expected


def test_prompts_can_be_overridden():
    assert prompts_for(["car", "bus"], {"BUS": "a coach"}) == ["a photo of cars", "a coach"]
    with pytest.raises(UserError, match="lorry"):
        prompts_for(["car"], {"lorry": "a lorry"})


def test_real_clip_embeds_once_and_notices_a_changed_image(tmp_path):
    file, clip = tmp_path / "a.bmp", Embedder()
    Image.new("RGB", (32, 32), "red").save(file)
    colours = clip.texts(["plain red", "plain blue"])
    red = clip.images([str(file)])
    assert (red @ colours.T).argmax() == 0

    again = Embedder()
    assert np.array_equal(again.images([str(file)]), red)
    assert "_clip" not in vars(again)

    before = file.stat()
    Image.new("RGB", (32, 32), "blue").save(file)  # The same size, and now the same time too.
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (clip.images([str(file)]) @ colours.T).argmax() == 1

    with pytest.raises(UserError, match="other.safetensors"):  # Not served another model's cache.
        Embedder("other.safetensors").images([str(file)])


@pytest.fixture(scope="module")
def shifted(tmp_path_factory):
    """A labelled source, and a labelled target with another look and far more cars."""
    root = tmp_path_factory.mktemp("shifted")
    return write_scenes(root / "day", 24, 1, dusk=False), write_scenes(root / "dusk", 8, 2, True)


def test_the_prediction_follows_a_real_shift(shifted, tmp_path, cli):
    (source, truth), file = shifted, tmp_path / "ratios.json"
    words = ["ratios", source, truth.with_suffix(""), "--truth", truth, "--output", file]
    result = json.loads(cli(*words, "--json")[1])
    kl = result["kl"]
    assert kl["predicted"] == kl["counted"] < min(kl["source"] / 5, kl["squared"] / 2)
    assert list(result["alternatives"]) == list(ESTIMATORS)
    for name, (low, high) in result["intervals"].items():
        assert low < result["predicted"][name] < high
    assert result["intervals"]["car"][0] > result["source"]["car"]
    assert read_ratios(file, load_dataset(source)).predicted == pytest.approx(result["predicted"])
    assert "true" not in json.loads(file.read_text())
    assert "KL from the true ratio" in cli(*words)[1]
    assert "90% interval" in summary(result)

    # The paper's estimators need no DINOv2.
    papers = class_ratios(source, truth, estimator="squared", dino_weights="absent.safetensors")
    assert papers["predicted"] == result["alternatives"]["squared"]
    assert "interval" not in summary(papers)


def test_the_targets_labels_steer_nothing(shifted):
    source, truth = map(load_dataset, shifted)
    swapped = truth.renamed({"car": "tree", "tree": "car"}).with_classes(truth.classes)
    assert predict_ratios(source, swapped) == predict_ratios(source, truth.with_classes([]))


def test_the_source_as_its_own_target_keeps_its_ratio(shifted):
    result = class_ratios(shifted[0], shifted[0].with_suffix(""))
    assert result["predicted"] == pytest.approx(result["source"], abs=5e-3)


def test_a_repeat_loads_no_model_and_notices_changed_labels(shifted):
    source, target = map(load_dataset, shifted)
    first, embedder = predict_ratios(source, target), Embedder()
    assert predict_ratios(source, target, embedder=embedder) == first
    swapped = source.renamed({"car": "tree", "tree": "car"}).with_classes(source.classes)
    relabelled = predict_ratios(swapped, target, embedder=embedder).predicted
    assert relabelled["tree"] == pytest.approx(first.predicted["car"], abs=0.05)
    assert not {"_clip", "_dino"} & vars(embedder).keys()


def test_a_large_domain_is_sampled_and_a_class_may_miss_the_sample(shifted, monkeypatch):
    monkeypatch.setattr(census, "MAX_IMAGES", 6)
    source, target = map(load_dataset, shifted)
    source = source.with_classes([*source.classes, "kite"])
    sampled = census._sample(source).records
    unseen = next(record for record in source.records if record not in sampled)
    unseen["annotations"][0]["category_id"] = 3
    assert census.take_census(source, target, Embedder()).target.shape == (6, 4)
    ratios = predict_ratios(source, target)
    assert ratios.predicted["car"] > ratios.source["car"]
    assert 0 < ratios.predicted["kite"] < 0.05


def test_older_files_load_and_unknown_estimators_do_not(scenes):
    old = {"source": {"a": 1.0}, "predicted": {"a": 1.0}, "estimator": "squared", "prompts": []}
    assert ClassRatios(**old, format_version=1).intervals == {}
    with pytest.raises(UserError, match="counted, squared"):
        class_ratios(scenes / "day.json", scenes / "dusk", estimator="cubed")


def test_one_class_needs_no_clip(scenes):
    source = load_dataset(scenes / "day.json").with_classes(["tree"])
    ratios = predict_ratios(source, source, embedder=Embedder("absent.safetensors"))
    assert ratios.predicted == {"tree": 1}


def test_a_typed_ratio_file_is_matched_by_name_and_normalised(scenes, tmp_path):
    source, file = load_dataset(scenes / "day.json"), tmp_path / "r.json"
    file.write_text('{"CAR": 6, "boat": 50, "House": 3, "tree": 1}')
    assert read_ratios(file, source).predicted == {"tree": 0.1, "house": 0.3, "car": 0.6}
    for bad in ('{"car": 1}', '{"car": 1, "house": -1, "tree": 1}', "[1]", "{"):
        file.write_text(bad)
        with pytest.raises(UserError, match="r.json"):
            read_ratios(file, source)


def test_too_few_source_images_are_refused(scenes, tmp_path):
    source = write_scenes(tmp_path / "day", 3, seed=1, dusk=False)
    with pytest.raises(UserError, match="too few"):
        class_ratios(source, shutil.copytree(scenes / "dusk", tmp_path / "dusk"))


@pytest.mark.skipif("CLASS_DIST_SLOW" not in os.environ, reason="5 minutes; set CLASS_DIST_SLOW")
def test_day_to_night_agrees_with_a_separate_implementation(bdd):
    result = class_ratios(
        bdd / "day_train.json", bdd / "night_train", truth=bdd / "night_train.json"
    )
    expected = {"car": 0.827, "person": 0.073, "truck": 0.069, "bus": 0.016}
    squared, kl = result["alternatives"]["squared"], result["kl"]
    assert {name: squared[name] for name in expected} == pytest.approx(expected, abs=2e-3)
    assert (kl["source"], kl["squared"]) == pytest.approx((0.082, 0.019), abs=1e-3)
    assert kl["counted"] < kl["squared"] / 2
