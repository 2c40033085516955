import json

import numpy as np
import pytest
import torch
from detectron2.evaluation.pascal_voc_evaluation import voc_eval
from detectron2.structures import Boxes, Instances
from hypothesis import given, settings
from hypothesis import strategies as st

from class_dist import AP50Evaluator, UserError, evaluate_results
from class_dist.data.dataset import Dataset
from class_dist.evaluation.average_precision import Detections, score_detections

CLASSES = ["car", "bus"]
OBJECT = """<object><name>{}</name><pose>Front</pose><truncated>0</truncated>
<difficult>{}</difficult><bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>
</bndbox></object>"""


def dataset(*images):
    """Each image is a list of (corners, class, ignored)."""
    records = [
        {
            "image_id": i,
            "annotations": [{"bbox": b, "category_id": c, "iscrowd": x} for b, c, x in boxes],
        }
        for i, boxes in enumerate(images)
    ]
    return Dataset("test", "catalog", CLASSES, records, labelled=True)


def detections(*rows):
    return Detections(*(np.array(column) for column in zip(*rows, strict=True)))


@pytest.mark.filterwarnings("ignore:invalid value")
@settings(max_examples=25)
@given(seed=st.integers(0, 2**32))
def test_it_equals_detectron2s_voc_eval(seed, tmp_path_factory):
    rng, folder = np.random.default_rng(seed), tmp_path_factory.mktemp("voc")
    images, found, lines = [], {}, {name: [] for name in CLASSES}
    for i in range(6):
        starts = rng.integers(0, 40, (rng.integers(2, 7), 2))
        boxes = np.hstack([starts, starts + rng.integers(15, 40, starts.shape)])
        images.append(
            [(b, n % 2, n > 1 and rng.random() < 0.4) for n, b in enumerate(boxes.tolist())]
        )
        xml = [
            OBJECT.format(CLASSES[c], int(x), b[0] + 1, b[1] + 1, *b[2:]) for b, c, x in images[i]
        ]
        (folder / f"{i}.xml").write_text(f"<annotation>{''.join(xml)}</annotation>")
        guesses = boxes[rng.integers(len(boxes), size=15)] + rng.uniform(-5, 5, (15, 4))
        found[i] = Detections(guesses, rng.random(15), rng.integers(2, size=15))
        for (x0, y0, x1, y1), score, c in zip(*found[i], strict=True):
            lines[CLASSES[c]].append(f"{i} {score} {x0 + 1} {y0 + 1} {x1} {y1}")
    (folder / "set.txt").write_text("\n".join(map(str, range(6))))

    expected = {}
    for name in CLASSES:
        (folder / f"{name}.txt").write_text("\n".join(lines[name]))
        paths = (str(folder / file) for file in ("{}.txt", "{}.xml", "set.txt"))
        expected[f"AP50-{name}"] = 100 * voc_eval(*paths, name, 0.5, use_07_metric=False)[2]
    expected["AP50"] = np.mean(list(expected.values()))
    assert score_detections(dataset(*images), found) == pytest.approx(expected)


def test_a_second_claim_is_false_and_a_crowd_counts_neither_way():
    a, b, crowd = [0, 0, 10, 10], [20, 0, 30, 10], [40, 0, 50, 10]
    truth = dataset([(a, 0, 0), (b, 0, 0), (crowd, 0, 1)])
    found = detections((crowd, 0.99, 0), (a, 0.9, 0), (a, 0.8, 0), (b, 0.7, 0), (a, 0.9, 1))
    # Precision 1 at the first box and 2/3 at the second. No bus exists, so it has no AP.
    assert score_detections(truth, {0: found}) == pytest.approx(
        {"AP50": 250 / 3, "AP50-car": 250 / 3}
    )


def test_a_class_without_detections_scores_zero():
    box = [0, 0, 10, 10]
    scores = score_detections(dataset([(box, 0, 0), (box, 1, 0)]), {0: detections((box, 1, 0))})
    assert scores == {"AP50": 50, "AP50-car": 100, "AP50-bus": 0}
    assert score_detections(dataset([(box, 0, 0)]), {})["AP50"] == 0


def test_the_evaluator_matches_the_models_classes_by_name(scenes, tmp_path):
    order, file = ["Car", "unicorn", "tree", "house"], tmp_path / "results.json"
    evaluator = AP50Evaluator(str(scenes / "day.json"), order, file)
    for record in evaluator.dataset.records:
        labels = record["annotations"]
        found = Instances(
            (128, 192),
            pred_boxes=Boxes(torch.tensor([box["bbox"] for box in labels])),
            scores=torch.ones(len(labels)),
            pred_classes=torch.tensor([box["category_id"] for box in labels]),
        )
        evaluator.process([record], [{"instances": found}])
    perfect = dict.fromkeys(["AP50", "AP50-Car", "AP50-tree", "AP50-house"], 100)
    assert evaluator.evaluate() == {"bbox": perfect}
    assert evaluate_results(scenes / "day.json", file)["AP50"] == 100


@pytest.mark.parametrize(
    "change, message",
    [
        ({"image_id": 999}, "no usable image with the id 999"),
        ({"category_id": 0}, "no category with the id 0"),
        ({"score": float("nan")}, "not a number"),
        ({"bbox": [1, 2]}, "results.json"),
    ],
)
def test_results_that_do_not_belong_are_refused(scenes, tmp_path, change, message):
    row = {"image_id": 1, "category_id": 1, "bbox": [0, 0, 5, 5], "score": 0.5} | change
    (tmp_path / "results.json").write_text(json.dumps([row]))
    with pytest.raises(UserError, match=message):
        evaluate_results(scenes / "day.json", tmp_path / "results.json")
