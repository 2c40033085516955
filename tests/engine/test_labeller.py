import json

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from class_dist import Detector, UserError, export, train
from class_dist.data.dataset import Dataset
from class_dist.engine.labeller import richest
from class_dist.evaluation.average_precision import Detections
from class_dist.modeling.foundation import FrozenDinov2
from class_dist.pseudo_labels.certain import annotations
from class_dist.ratios.embedding import DINO_WEIGHTS
from runs import metrics, same_weights, tiny, weights

LABELLER = {"CLASS_DIST.TARGET_LABELS": "labeller", "CLASS_DIST.LABELLER.ITERATIONS": 2}
LABELLER |= {"DATASETS.TEST": (), "CLASS_DIST.LABELLER.ZOOM": 0.5}
LABELLER |= {"CLASS_DIST.LABELLER.IMAGES": 5, "CLASS_DIST.OPTIMIZER": "muon"}
LABELLER |= {"DATALOADER.SAMPLER_TRAIN": "RepeatFactorTrainingSampler"}
LABELLER |= {"DATALOADER.REPEAT_THRESHOLD": 1, "SOLVER.LR_SCHEDULER_NAME": "WarmupCosineLR"}


def test_one_object_gets_one_label_and_a_doubt_is_ignored():
    here, there, far = [0, 0, 10, 10], [20, 0, 30, 10], [40, 0, 50, 10]
    rows = [[*here, 0.9, 0], [*here, 0.5, 1], [*there, 0.45, 1], [*there, 0.6, 0]]
    rows += [[*far, 0.35, 0], [60, 0, 70, 10, 0.2, 0]]
    found = annotations(Detections.of_rows(rows), keep=np.array([0.7, 0.4]), doubt=0.3)
    assert [(box["bbox"], box["category_id"], box["iscrowd"]) for box in found] == [
        (here, 0, 0),
        (there, 1, 0),
        (far, 0, 1),
    ]


@given(st.lists(st.lists(st.integers(0, 3), max_size=6), min_size=1), st.integers(1, 4))
def test_every_class_has_its_share_of_the_labellers_images(images, share):
    records = [{"annotations": [{"category_id": c, "iscrowd": 0} for c in i]} for i in images]
    source = Dataset("source", "catalog", list("abcd"), records, labelled=True)
    chosen = richest(source, 4 * share)
    held, offered = ((each.counts() > 0).sum(axis=0) for each in (chosen, source))
    assert len(chosen.records) == min(len(images), 4 * share)
    assert (held >= offered.clip(max=share)).all()


def test_each_tiles_features_lie_where_its_pixels_do():
    backbone, image = FrozenDinov2(DINO_WEIGHTS, 16, zoom=1), torch.zeros(3, 364, 364)
    plain = backbone._encode(image)
    image[:, 28:56, 280:308] = 2
    change = (backbone._encode(image).float() - plain).norm(dim=2)
    assert plain.shape == (26, 26, 3 * 384)
    assert not change[13:].any() and not change[:, :13].any()
    row, column = divmod(int(change.argmax()), 26)
    assert row in (2, 3) and column in (20, 21)


@pytest.fixture(scope="module")
def taught(scenes, tmp_path_factory):
    folder = tmp_path_factory.mktemp("taught")
    train(tiny(scenes, folder, LABELLER))
    return folder


def test_the_student_learns_the_labellers_labels(scenes, taught):
    assert max(row.get("loss_box_reg_target", 0) for row in metrics(taught)) > 0
    assert not any("supervised" in row for row in metrics(taught))
    stored = json.loads((taught / "labeller/detections_2.json").read_text())["detections"]
    file, rows = next(iter(stored.items()))
    assert Detector(taught / "labeller")(file).scores[0] == pytest.approx(rows[0][4], abs=1e-3)
    with pytest.raises(UserError, match="is a labeller"):
        export(taught / "labeller", taught / "plain")


def test_no_threshold_falls_below_the_labellers_floor(scenes, taught, tmp_path):
    def thresholds(run):
        return [v for row in metrics(run) for k, v in row.items() if "pseudo/threshold/" in k]

    floor = min(thresholds(taught)) + 0.002
    train(tiny(scenes, tmp_path, LABELLER | {"CLASS_DIST.LABELLER.MIN_THRESHOLD": floor}))
    assert min(thresholds(tmp_path)) >= floor


def test_it_resumes_exactly_and_never_reads_the_targets_labels(scenes, taught, tmp_path):
    changes = LABELLER | {"DATASETS.TRAIN_UNLABEL": scenes / "dusk.json"}
    train(tiny(scenes, tmp_path, changes))
    assert same_weights(weights(tmp_path), weights(taught))
    (tmp_path / "model_final.pth").unlink()
    (tmp_path / "last_checkpoint").write_text("model_0000003.pth")
    train(tiny(scenes, tmp_path, changes), resume=True)
    assert same_weights(weights(tmp_path), weights(taught))
