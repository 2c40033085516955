from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from class_dist import Detector, UserError, compare, evaluate, train
from class_dist.engine.checkpoints import detector_weights, read_checkpoint
from class_dist.evaluation.average_precision import Detections
from class_dist.experiments.ranking import rank
from class_dist.experiments.records import RunRecord
from class_dist.selection.stability import stability
from class_dist.selection.verdict import symptoms, verdict
from runs import same_weights, tiny, weights

NOTHING = Detections(np.empty((0, 4)), np.empty(0), np.empty(0, int))


def two_objects(seed):
    boxes = np.array([[0.0, 0, 9, 9], [20, 20, 40, 40]])
    return Detections(boxes, np.random.default_rng(seed).uniform(0.5, 1, 2), np.arange(2))


@given(st.integers(0, 10))
def test_images_without_detections_count_against_a_detector(blind):
    pairs = [(NOTHING, NOTHING)] * blind + [(two_objects(i),) * 2 for i in range(10 - blind)]
    assert stability(pairs, np.ones(2)) == pytest.approx(100 - 10 * blind)


def test_a_lost_class_and_unsteady_boxes_count_against_it():
    found = two_objects(0)
    assert stability([(found, found)], np.ones(3)) == pytest.approx(200 / 3)
    assert stability([(found, found._replace(boxes=found.boxes + 3))], np.ones(2)) == 50


def record(scores, counts=(), rule="label_free", mean_score=0.6):
    rows = {
        10 * (i + 1): {"select/label_free": score, "select/noise": 2}
        for i, score in enumerate(scores)
    }
    for row, count in zip(rows.values(), counts, strict=False):
        row |= {"pseudo/objects_per_image": count, "pseudo/mean_score": mean_score}
    settings = {"SOLVER.MAX_ITER": max(rows), "SEMISUPNET.BURN_UP_STEP": 10}
    settings |= {"CLASS_DIST.SELECT": rule, "CLASS_DIST.COUNT": "dynamic", "CLASS_DIST.TAU": 0.6}
    return RunRecord(Path("absent"), settings | {"CLASS_DIST.THRESHOLDS": "ratio"}, rows)


@pytest.mark.parametrize(
    "scores, rule, chosen, word",
    [
        ([40, 60, 20], "label_free", 20, "likely helped"),
        ([40, 60, 20], "last", 30, "likely hurt"),
        ([40, 30, 20], "label_free", 10, "likely hurt"),
        ([40, 41, 39.5], "label_free", 30, "unclear"),
    ],
)
def test_the_choice_and_the_verdict(scores, rule, chosen, word):
    run = record(scores, rule=rule)
    assert (run.chosen, verdict(run).word) == ((chosen, rule), word)


def test_collapse_and_a_count_that_never_grows_are_named():
    assert not symptoms(record([40, 45, 44], counts=[2, 3, 3]))
    assert list(symptoms(record([40, 45, 20], counts=[2, 3, 3]))) == ["collapse"]
    assert list(symptoms(record([40, 45, 44], counts=[2, 2, 1]))) == ["stalled"]
    assert not symptoms(record([40, 45, 44], counts=[2, 2, 1], mean_score=0.8))


def test_settings_are_ranked_by_their_best_candidate():
    ranking = rank({"a": [record([1, 5, 2])], "b": [record([1, 9]), record([1, 3])]}, "last")
    assert ranking == [{"name": "b", "label_free": 6}, {"name": "a", "label_free": 5}]


@pytest.mark.parametrize("rule", ["label_free", "realistic", "oracle"])
def test_every_command_uses_the_chosen_weights(scenes, finished_run, tmp_path, rule):
    changes = {
        "CLASS_DIST.SELECT": rule,
        "TEST.EVAL_PERIOD": 2,
        "DATASETS.VAL": scenes / "test.json",
    }
    train(tiny(scenes, tmp_path, changes | {"SOLVER.MAX_ITER": 6}))
    cfg = tiny(scenes, tmp_path, changes | {"CLASS_DIST.KEEP_CHECKPOINTS": 9})
    train(cfg, resume=True)
    assert same_weights(weights(tmp_path), weights(finished_run))  # Choosing changes no training.

    run, kept = RunRecord.read(tmp_path), read_checkpoint(tmp_path / "model_selected.pth")
    scores = run.candidates(rule)
    assert list(scores) == [3, 4, 6, 7] and kept["iteration"] + 1 == run.chosen_by(rule)
    assert same_weights(Detector(tmp_path).model.state_dict(), detector_weights(kept))
    (row,) = compare([tmp_path])["rows"]
    assert row["AP50"] == row["by_rule"][rule] == next(iter(evaluate(cfg).values()))
    assert (row["chosen_by"], row["mark"]) == (rule, "oracle" * (rule == "oracle"))
    assert run.matches and "Adapting: " in (tmp_path / "log.txt").read_text()


def test_a_given_detector_is_a_candidate(scenes, finished_run, tmp_path):
    changes = {"MODEL.WEIGHTS": finished_run / "model_final.pth", "SEMISUPNET.BURN_UP_STEP": 0}
    train(tiny(scenes, tmp_path, changes | {"SOLVER.MAX_ITER": 1}))
    assert list(RunRecord.read(tmp_path).candidates("label_free")) == [0, 1]


def test_a_rule_needs_its_data(scenes, tmp_path):
    with pytest.raises(UserError, match=r"needs DATASETS\.VAL"):
        train(tiny(scenes, tmp_path, {"CLASS_DIST.SELECT": "realistic"}))
