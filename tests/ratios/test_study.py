import json
import zlib

import numpy as np
import pytest
from PIL import Image

import layouts
from class_dist import UserError
from class_dist.cli.ratios import ratio_study
from class_dist.files import read_yaml, reading
from class_dist.ratios import study
from class_dist.ratios.embedding import Embedder
from class_dist.ratios.estimators import ESTIMATORS
from class_dist.settings import CONFIGS


class Noise(Embedder):
    """Stands in for the models, which would take a minute on these miniatures."""

    def images(self, files):
        return np.array([np.random.default_rng(zlib.crc32(f.encode())).random(8) for f in files])

    texts = images

    def patches(self, files, grids):
        for vector, grid in zip(self.images(files), grids, strict=True):
            yield np.tile(vector.astype(np.float32), (np.prod(grid), 1))


def frames(count, *names):
    """Image i has the first two classes, and the third if i is odd."""
    boxes = [(name, 2 + 20 * place, 5, 18 + 20 * place, 30) for place, name in enumerate(names)]
    return [boxes[: 2 + index % 2] for index in range(count)]


@pytest.fixture
def shipped(tmp_path, monkeypatch):
    monkeypatch.setenv("DETECTRON2_DATASETS", str(tmp_path))
    monkeypatch.setattr(study, "Embedder", lambda: Noise(dino_weights="noise"))
    return lambda name: study.read_ratio_study(read_yaml(CONFIGS / "studies" / name)["ratios"])


def test_the_driving_study_runs_on_miniatures(shipped, tmp_path):
    for fog in ((), (0.02,)):
        layouts.cityscapes(tmp_path / "cityscapes", frames(6, "car", "person", "bus"), fog=fog)
    times = ["daytime"] * 6 + ["night"] * 6
    layouts.bdd(tmp_path / "bdd100k", frames(12, "car", "bus", "person"), times=times)
    result = study.run_ratio_study(*shipped("ratios_driving.yaml"), tmp_path / "out")

    assert len({tuple(pair["datasets"]) for pair in result["pairs"].values()}) == 12
    pair = result["pairs"]["Cityscapes to BDD night"]
    assert pair["true"] == pytest.approx({"person": 0.2, "car": 0.4, "bus": 0.4})
    assert list(pair["kl"]) == ["source", *ESTIMATORS]
    assert pair["kl"]["source"] == pytest.approx(0.2 * np.log(2))
    assert json.loads((tmp_path / "out/ratios.json").read_text()) == result
    assert Image.open(result["figure"]).height > 1000
    row = next(line for line in ratio_study(result).splitlines() if "Cityscapes to BDD n" in line)
    assert "0.1386" in row


def test_the_wanderlust_study_runs_on_a_miniature(shipped, tmp_path):
    stream = frames(160, "dining table", "person", "laptop")
    for index in (100, 159):  # Only the last two sources reach these classes.
        late = ("bicycle", "bus", "car", "chair", "potted plant")
        stream[index] += [(name, 1, 1, 9, 9) for name in late]
    layouts.wanderlust(tmp_path / "wanderlust", stream)
    pairs, classes = shipped("ratios_wanderlust.yaml")
    results = study.run_ratio_study(pairs, classes, tmp_path / "out")["pairs"]
    assert [len(pair["true"]) for pair in results.values()] == [2] * 5 + [7] * 2
    assert results["90 % labelled"]["true"]["person"] == pytest.approx(16 / 37)
    with pytest.raises(UserError, match="No source has the class 'buss'"):
        study.run_ratio_study(dict([pairs.popitem()]), ["car", "buss"], tmp_path / "out")


@pytest.mark.parametrize(
    "node, message",
    [
        ("a", "needs `pairs`"),
        ({"pairs": [["a", "b"]]}, "needs `pairs`"),
        ({"pairs": {"x": "ab"}}, "the pair 'x'"),
        ({"pairs": {"x": ["a", "b", "c"]}}, "the pair 'x'"),
        ({"pairs": {"x": ["a", "b"]}, "classes": "car, bus"}, "as a list"),
        ({"pairs": {"x": ["a", "b"]}, "class": ["car"]}, "not 'class'"),
    ],
)
def test_a_malformed_study_is_explained(node, message):
    with pytest.raises(UserError, match=f"study.yaml.*{message}"), reading("study.yaml"):
        study.read_ratio_study(node)
