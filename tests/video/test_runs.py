"""Kay et al.'s experiments with real models, on a miniature of Caltech Fish Counting."""

import json
import shutil
from dataclasses import replace

import pytest
import torch
import yaml
from detectron2.structures import Boxes, Instances

import class_dist
from class_dist.data.dataset import objects
from class_dist.demo.river import CLEAR, write_location
from class_dist.engine.run_data import load_run_data
from class_dist.errors import UserError
from class_dist.experiments.study import read_study
from class_dist.settings import CONFIGS, load_config, resolved
from class_dist.video import labels
from class_dist.video.curve import worth
from class_dist.video.rows import read_rows, stack
from class_dist.video.settings import METRICS, Tracker
from layouts import put
from runs import metrics, same_weights, settings, weights

ELWHA = CONFIGS / "cfc_kenai_to_elwha"


def small(rivers, changes=None):
    """Settings for demo_sonar.yaml. A detector this young needs low scores to label anything."""
    data = {"TRAIN_LABEL": "kenai-train", "TRAIN_UNLABEL": "elwha-labelled", "TEST": "elwha"}
    data["VAL"] = "kenai-val,clips=1-1"
    chosen = {f"DATASETS.{key}": f"{rivers}::channels=3,split={name}" for key, name in data.items()}
    chosen |= {"SOLVER.MAX_ITER": 4, "SEMISUPNET.BURN_UP_STEP": 2, "TEST.DETECTIONS_PER_IMAGE": 4}
    chosen |= {"CLASS_DIST.ONCE.SCORE": 0.1, "CLASS_DIST.TRACKER.SCORE": 0.1}
    words = settings(rivers, "", chosen | (changes or {}))
    return dict(zip(words[2::2], words[3::2], strict=True))


def small_config(rivers, output, changes=None):
    words = [word for pair in small(rivers, changes).items() for word in pair]
    return load_config(CONFIGS / "demo_sonar.yaml", [*words, "OUTPUT_DIR", output])


REFINED = {"CLASS_DIST.TARGET_LABELS": "once", "CLASS_DIST.ONCE.REFINE": True}
REFINED["CLASS_DIST.ONCE.TUNE_TO"] = "HOTA"  # By MOTA, so poor a detector had best label nothing.


@pytest.fixture(scope="module")
def study(rivers, tmp_path_factory):
    folder, config = tmp_path_factory.mktemp("study"), str(CONFIGS / "demo_sonar.yaml")
    methods = {
        "labels": {"settings": {"CLASS_DIST.TARGET_LABELS": "none"}}
        | {"grid": {"CLASS_DIST.ADD.COUNT": [0, 1]}},
        "refined": {"settings": REFINED},
        "paper": {"settings": {"CLASS_DIST.ADD.COUNT": 1}},
    }
    plan = {"figure": "label_curve", "settings": small(rivers), "output": str(folder)}
    plan["methods"] = {name: method | {"config": config} for name, method in methods.items()}
    class_dist.sweep(put(folder / "study.yaml", yaml.safe_dump(plan, sort_keys=False)))
    return folder


def logged(run):
    return {key: value for row in metrics(run) for key, value in row.items()}


def test_a_study_draws_the_curve(study, cli):
    assert (study / "label_curve.png").read_bytes().startswith(b"\x89PNG")
    runs = [study / "labels_COUNT=0", study / "labels_COUNT=1"]
    points = class_dist.label_curve(runs, study / "curve.svg")["points"]
    assert [(p["method"], p["frames"], p["validation"]) for p in points] == [
        ("labels", frames, mode) for frames in (0, 5) for mode in ("realistic", "oracle")
    ]
    assert all(point.keys() >= {"AP50", *METRICS} for point in points)
    mine = put(study / "mine.png", "a picture")
    assert cli("label-curve", study, "--output", mine)[0] == 2 and mine.read_text() == "a picture"


def test_added_labels_combine_with_the_papers_method_and_mark_the_run(study):
    run = study / "paper/seed_0"
    assert {"supervised", "loss_cls_pseudo", "track/HOTA", "val/track/nMAE"} <= logged(run).keys()
    (clip,) = json.loads((run / "added_labels.json").read_text())["clips"]
    assert clip["name"].startswith("elwha-labelled") and clip["frames"] == [1, 2, 3, 4, 5]


def test_labelling_once_ignores_the_targets_labels_and_resumes(study, rivers, tmp_path):
    run = study / "refined/seed_0"
    assert "loss_cls_target" in logged(run) and "supervised" not in logged(run)
    report = json.loads((run / "target_labels_report.json").read_text())["labels"]
    stored = class_dist.load_dataset(run / "target_labels")
    assert report["fixed score"].keys() == {"boxes", "precision", "recall"}
    assert 0 < stored.counts().sum() == report["refined"]["boxes"]

    blind = shutil.copytree(rivers, tmp_path / "cfc")
    for truth in blind.glob("annotations/elwha-labelled/*/gt.txt"):
        truth.write_text("no, tracks\n1,2")
    changes = REFINED | {"DATASETS.TEST": (), "SOLVER.MAX_ITER": 3}
    class_dist.train(small_config(blind, tmp_path / "run", changes))
    class_dist.train(small_config(blind, tmp_path / "run", changes | {"SOLVER.MAX_ITER": 4}), True)
    assert same_weights(weights(tmp_path / "run"), weights(run))


def test_track_agrees_with_its_stored_detections(study, rivers, tmp_path):
    run, clips = study / "paper/seed_0", f"{rivers}::split=elwha"
    first = class_dist.track(run, clips, tmp_path / "a")
    again = class_dist.track(tmp_path / "a", f"{clips},channels=3", tmp_path / "b")
    assert first["clips"] == again["clips"] and first["clips"]["elwha_1"]["frames"] == 5
    tracks = [(tmp_path / folder / "elwha_1.txt").read_text() for folder in "ab"]
    assert tracks[0] and tracks[0] == tracks[1]
    # It converted the raw frames unasked, to the very ones that the run was scored on.
    scored = read_rows(run / "clip_detections/0000003/test_teacher/elwha_1.txt")
    assert read_rows(tmp_path / "a/detections/elwha_1.txt") == pytest.approx(scored, abs=0.03)


def test_stored_labels_train_beside_the_source_and_keep_their_labellers_mark(
    study, rivers, tmp_path, cli
):
    target, out = f"{rivers}::split=elwha-labelled,channels=3", tmp_path / "labels"
    words = ["--output", out, "--score", 0.1, "--refine", "--truth", target]
    status, shown, _ = cli("label", study / "paper/seed_0", target, *words)
    assert status == 0 and "recall" in shown and "10 model-labelled images" in shown
    both = {"DATASETS.TRAIN_LABEL": [small(rivers)["DATASETS.TRAIN_LABEL"], str(out)]}
    data = load_run_data(resolved(small_config(rivers, tmp_path, both)))
    assert len({record["image_id"] for record in data.source.records}) == 20 and data.supervised


def true_rows(dataset):
    return {
        r["image_id"]: stack((0, -1, *box["bbox"], 0.9, 0) for box in objects(r))
        for r in dataset.records
    }


def test_refinement_removes_a_false_box_and_restores_missed_ones(rivers):
    truth = class_dist.load_dataset(f"{rivers}::split=elwha,clips=1-1")
    found = true_rows(truth)
    assert sum(map(len, found.values())) == 24
    found[3] = stack([(0, -1, 0, 0, 9, 9, 0.9, 0), (0, -1, 20, 0, 29, 9, 0.2, 0)])
    assert labels.report(truth, labels.versions(truth, found, Tracker(), True), truth) == {
        "fixed score": pytest.approx({"boxes": 21, "precision": 2000 / 21, "recall": 2000 / 24}),
        "refined": {"boxes": 24, "precision": 100, "recall": 100},
    }
    with pytest.raises(UserError, match="which images follow which"):
        labels.require_clips(replace(truth, records=[{"file_name": "a.jpg"}]))


def test_the_evaluator_takes_frames_in_any_order(rivers):
    evaluator = class_dist.TrackingEvaluator(f"{rivers}::split=elwha")
    assert evaluator.evaluate() == {"track": {"MOTA": 0, "HOTA": 0, "IDF1": 0, "nMAE": 100}}
    for image, rows in reversed(true_rows(evaluator.dataset).items()):
        rows = torch.from_numpy(rows)
        fields = {"scores": rows[:, 6], "pred_classes": rows[:, 7].long()}
        found = Instances((96, 160), pred_boxes=Boxes(rows[:, 2:6]), **fields)
        evaluator.process([{"image_id": image}], [{"instances": found}])
    assert evaluator.evaluate() == {"track": {"MOTA": 100, "HOTA": 100, "IDF1": 100, "nMAE": 0}}


def test_what_adapting_is_worth():
    def point(method, frames, ap, error):
        kind = {"adapts": method != "labels", "validation": "realistic"}
        return {"method": method, "frames": frames, "AP50": ap, "nMAE": error} | kind

    points = [point("labels", 0, 50, 40), point("labels", 100, 70, 30), point("labels", 500, 80, 9)]
    points += [point("good", 0, 75, 5), point("bad", 0, 45, 35)]
    assert worth(points) == {"good": {"AP50": 300, "nMAE": None}, "bad": {"AP50": 0, "nMAE": 50}}


def test_the_resnet50_mean_teacher_trains_on_the_miniature(rivers, tmp_path, monkeypatch):
    monkeypatch.setenv("DETECTRON2_DATASETS", str(rivers.parent))
    changes = {"MODEL.WEIGHTS": "", "MODEL.PIXEL_STD": [1e4] * 3, "SOLVER.BASE_LR": 1e-6}
    changes |= {"INPUT.MIN_SIZE_TRAIN": [32], "INPUT.MIN_SIZE_TEST": 32}
    changes |= {"CLASS_DIST.STRONG_LONG_SIDE": [], "MODEL.FPN.OUT_CHANNELS": 8}
    changes |= {"SOLVER.MAX_ITER": 2, "SEMISUPNET.BURN_UP_STEP": 1, "SOLVER.IMS_PER_BATCH": 1}
    changes |= {"MODEL.RESNETS.WIDTH_PER_GROUP": 4, "MODEL.RESNETS.RES2_OUT_CHANNELS": 16}
    changes |= {"MODEL.RPN.POST_NMS_TOPK_TEST": 10, "MODEL.ROI_HEADS.BATCH_SIZE_PER_IMAGE": 16}
    changes |= {"DATALOADER.NUM_WORKERS": 0, "CLASS_DIST.REPORT": False, "OUTPUT_DIR": tmp_path}
    words = [word for pair in changes.items() for word in pair]
    class_dist.train(load_config(ELWHA / "mean_teacher.yaml", words))
    assert {"loss_cls_pseudo", "bbox/AP50", "track/nMAE"} <= logged(tmp_path).keys()


@pytest.mark.parametrize("config", sorted(CONFIGS.glob("cfc_*/*.yaml")), ids=lambda f: f.stem)
def test_every_cfc_config_reads_its_layout(config, rivers, monkeypatch):
    monkeypatch.setenv("DETECTRON2_DATASETS", str(rivers.parent))
    data = load_run_data(resolved(load_config(config, ["CLASS_DIST.ADD.COUNT", 1])))
    assert data.classes == ["fish"] and data.scored.keys() == {"", "val/"}
    assert len(data.added.records) == (5 if config.parent == ELWHA else 1)


@pytest.mark.parametrize("name", ["cfc_labels", "pedestrians"])
def test_the_studies_name_configs_and_settings_that_exist(name):
    trials = read_study(CONFIGS / "studies" / f"{name}.yaml").trials
    for trial in trials[::3]:
        cfg = resolved(
            load_config(trial.config, [w for pair in trial.settings.items() for w in pair])
        )
        assert int(trial.settings.get("CLASS_DIST.ADD.COUNT", 0)) == cfg.CLASS_DIST.ADD.COUNT


def test_the_sonar_demo_ends_in_counts(tmp_path, cli, monkeypatch):
    def brief(root, location, river, clips, seed):
        return write_location(root, location, CLEAR, 1, seed, frames=5)

    monkeypatch.setattr("class_dist.demo.sonar.write_location", brief)
    words = ["SOLVER.MAX_ITER", 2, "SEMISUPNET.BURN_UP_STEP", 1, "CLASS_DIST.REPORT", False]
    status, shown, _ = cli("demo", "--sonar", "--output", tmp_path, *words)
    assert status == 0 and "(truth)" in shown and "after adapting" in shown
    assert (tmp_path / "tracks_after/counts.csv").read_text().startswith("clip,class,left,right")
