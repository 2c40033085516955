import json

import numpy as np
import pytest

from class_dist import Detector, UserError, export, train
from class_dist.evaluation.average_precision import Detections
from class_dist.pseudo_labels.certain import annotations
from runs import metrics, same_weights, tiny, weights

LABELLER = {"CLASS_DIST.TARGET_LABELS": "labeller", "CLASS_DIST.LABELLER.ITERATIONS": 2}
LABELLER |= {"DATASETS.TEST": (), "CLASS_DIST.LABELLER.ZOOM": 0.5}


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


def test_it_resumes_exactly_and_never_reads_the_targets_labels(scenes, taught, tmp_path):
    changes = LABELLER | {"DATASETS.TRAIN_UNLABEL": scenes / "dusk.json"}
    train(tiny(scenes, tmp_path, changes))
    assert same_weights(weights(tmp_path), weights(taught))
    (tmp_path / "model_final.pth").unlink()
    (tmp_path / "last_checkpoint").write_text("model_0000003.pth")
    train(tiny(scenes, tmp_path, changes), resume=True)
    assert same_weights(weights(tmp_path), weights(taught))
