import json
import shutil

import cv2
import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO

from class_dist import Detector, UserError, evaluate_results, load_dataset, predict
from runs import metrics


@pytest.fixture(scope="module")
def detector(finished_run):
    return Detector(finished_run)


def test_predict_repeats_the_runs_evaluation(cli, scenes, finished_run, tmp_path):
    results = tmp_path / "found.json"
    status, output, _ = cli("predict", finished_run, scenes / "test.json", "--output", results)
    assert status == 0 and "the teacher in" in output and "model_final.pth" in output
    scored = json.loads((finished_run / "inference/latest/test_teacher.json").read_text())
    found = json.loads(results.read_text())
    assert found[0].keys() == scored[0].keys()
    for key in ("image_id", "score"):
        assert [r[key] for r in found] == pytest.approx([r[key] for r in scored], abs=1e-5)
    logged = metrics(finished_run)[-1]["bbox/AP50"]
    assert evaluate_results(scenes / "test.json", results)["AP50"] == pytest.approx(
        logged, abs=0.01
    )


def test_batches_keep_order_and_sizes(detector, scenes):
    first, second = (Image.open(file) for file in sorted((scenes / "day").iterdir())[:2])
    images = [first, second, second.resize((90, 200)), np.asarray(first), first.convert("L")] * 4
    together = list(detector.detect(iter(images)))
    assert len(together) == 20
    for image, found in zip(images[:5], together[15:], strict=True):
        np.testing.assert_allclose(found.scores, detector(image).scores, atol=1e-5)
    assert together[2].boxes[:, 2].max() <= 90 < together[2].boxes[:, 3].max()
    assert not np.allclose(together[0].scores, together[1].scores)


def test_drawn_images_and_a_model_labelled_dataset(scenes, finished_run, tmp_path):
    for place in ("a/0.png", "b/0.png", "b/0.TIF"):
        (tmp_path / "in" / place).parent.mkdir(parents=True, exist_ok=True)
        Image.open(min((scenes / "dusk").iterdir())).save(tmp_path / "in" / place)
    places = {"draw_to": tmp_path / "drawn", "dataset_to": tmp_path / "set"}
    result = predict(
        finished_run, tmp_path / "in", output=tmp_path / "r.json", min_score=0.2, **places
    )
    assert len(list((tmp_path / "drawn").rglob("*.*"))) == 3
    coco = COCO(tmp_path / "set/annotations/instances_default.json")
    assert coco.dataset["info"]["description"].startswith("Model-labelled")
    assert min(box["score"] for box in coco.anns.values()) >= 0.2
    again = load_dataset(tmp_path / "set")
    assert len(again.records) == 3 and again.boxes_per_class() == result["boxes"]
    row = json.loads((tmp_path / "r.json").read_text())[0]
    assert row["file_name"].endswith("a/0.png")
    assert row["category"] == ["tree", "house", "car"][row["category_id"] - 1]


def test_a_video_and_a_lone_image(scenes, finished_run, tmp_path):
    file = min((scenes / "dusk").iterdir())
    frame = cv2.imread(str(file))
    video = cv2.VideoWriter(
        str(tmp_path / "v.avi"), cv2.VideoWriter_fourcc(*"MJPG"), 5, frame.shape[1::-1]
    )
    for _ in range(3):
        video.write(frame)
    video.release()
    assert predict(finished_run, tmp_path / "v.avi", output=tmp_path / "r.json")["images"] == 3
    assert predict(finished_run, file, output=tmp_path / "r.json")["images"] == 1


def test_nothing_of_the_users_is_replaced(scenes, finished_run, tmp_path):
    labels = shutil.copy(scenes / "test.json", tmp_path)
    with pytest.raises(UserError, match="not a result list"):
        predict(finished_run, scenes / "test.json", output=labels)
    for key in ("draw_to", "dataset_to"):
        with pytest.raises(UserError, match="not empty"):
            predict(finished_run, scenes / "test.json", **{key: tmp_path})
    with pytest.raises(UserError, match="not a checkpoint"):
        Detector(tmp_path)
