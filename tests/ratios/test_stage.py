import json
import os
import shutil

import numpy as np
import pytest
from PIL import Image

from class_dist import UserError, class_ratios, load_dataset
from class_dist.demo.scenes import write_scenes
from class_dist.ratios.embedding import Embedder
from class_dist.ratios.prompts import plural, prompts_for
from class_dist.ratios.stage import predict_ratios, read_ratios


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
    assert "_model" not in vars(again)

    before = file.stat()
    Image.new("RGB", (32, 32), "blue").save(file)  # The same size, and now the same time too.
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (clip.images([str(file)]) @ colours.T).argmax() == 1

    with pytest.raises(UserError, match="other.safetensors"):  # Not served another model's cache.
        Embedder("other.safetensors").images([str(file)])


def test_the_prediction_follows_a_real_shift(tmp_path, cli):
    source = write_scenes(tmp_path / "day", 48, seed=1, dusk=False)
    truth = write_scenes(tmp_path / "dusk", 16, seed=2, dusk=True)
    file = tmp_path / "ratios.json"
    words = ["ratios", source, tmp_path / "dusk", "--truth", truth, "--output", file]
    result = json.loads(cli(*words, "--json")[1])
    assert result["predicted"]["car"] > result["source"]["car"]
    assert result["kl"]["predicted"] < result["kl"]["source"]
    assert read_ratios(file, load_dataset(source)).predicted == pytest.approx(result["predicted"])
    assert "true" not in json.loads(file.read_text())
    assert "KL from the true ratio" in cli(*words)[1]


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
    assert {name: result["predicted"][name] for name in expected} == pytest.approx(
        expected, abs=2e-3
    )
    assert result["kl"] == pytest.approx({"source": 0.082, "predicted": 0.019}, abs=1e-3)
