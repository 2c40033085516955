import json
import shutil

import pytest
import torch
from detectron2.data import DatasetCatalog, MetadataCatalog
from detectron2.engine import hooks

from class_dist import ClassDistTrainer, UserError, evaluate, evaluate_results, load_dataset, train
from class_dist.engine.checkpoints import read_checkpoint
from class_dist.engine.solver import rate_factor
from class_dist.settings import CONFIGS, load_config, resolved
from runs import metrics, same_weights, tiny, weights


def logged(folder, key):
    return {row["iteration"]: row[key] for row in metrics(folder) if key in row}


def test_a_run_leaves_its_files(finished_run):
    assert {path.name.split(".out.")[0] for path in finished_run.glob("[!.]*")} == {
        *("events", "pseudo_labels"),
        *("config.yaml", "metrics.json", "log.txt", "class_ratios.json", "inference"),
        *("last_checkpoint", "model_burn_in.pth", "model_final.pth"),
        *("model_0000003.pth", "model_0000005.pth"),  # model_0000001.pth is pruned.
    }
    cfg = load_config(finished_run / "config.yaml")
    assert cfg.MODEL.ROI_HEADS.NUM_CLASSES == 3
    assert cfg.CLASS_DIST.CLASSES == ("tree", "house", "car")
    assert "Thresholds at iteration 5" in (finished_run / "log.txt").read_text()


def test_metrics_follow_the_method(finished_run):
    assert list(logged(finished_run, "bbox_student/AP50")) == [2, 6]
    assert list(logged(finished_run, "bbox/AP50")) == [6]  # No teacher is scored in burn-in.
    for key in ("objects_per_image", "threshold/car", "labels_per_image/tree"):
        assert list(logged(finished_run, f"pseudo/{key}")) == [3, 5]
    for loss in ("cls", "box_reg", "rpn_cls", "rpn_loc", "soft"):
        assert min(logged(finished_run, f"loss_{loss}_pseudo")) == 3
    assert max(logged(finished_run, "loss_soft_pseudo").values()) > 0
    assert not logged(finished_run, "oracle")


def test_the_teacher_starts_as_the_student_and_follows_by_ema(scenes, tmp_path):
    trainer, students, steps = ClassDistTrainer(tiny(scenes, tmp_path)), [], []
    name = "roi_heads.box_predictor.cls_score.weight"

    def note(trainer):
        students.append(trainer.model.state_dict()[name].clone())
        steps.append(int(next(iter(trainer.optimizer.state.values()))["step"]))

    trainer.register_hooks([hooks.CallbackHook(after_step=note)])
    trainer.train()
    expected = students[2]
    for student in students[3:]:
        expected = 0.5 * expected + 0.5 * student
    torch.testing.assert_close(trainer.teacher.model.state_dict()[name], expected)
    assert not torch.allclose(expected, students[-1])
    assert steps == [1, 2, 3, 1, 2, 3, 4]  # The optimiser restarts.


def test_the_warm_up_restarts_after_burn_in():
    solver = load_config("", ["SOLVER.WARMUP_ITERS", 10, "SOLVER.WARMUP_FACTOR", 0]).SOLVER
    at = [(0, 0), (5, 0), (99, 0), (100, 100), (105, 100), (30000, 100)]
    assert [rate_factor(solver, *point) for point in at] == [0, 0.5, 1, 0, 0.5, 0.1]


def test_a_cosine_restarts_with_the_optimiser():
    cosine = ["SOLVER.LR_SCHEDULER_NAME", "WarmupCosineLR", "SOLVER.WARMUP_ITERS", 0]
    solver = load_config("", [*cosine, "SOLVER.MAX_ITER", 300]).SOLVER
    at = [(0, 100), (50, 100), (100, 100), (200, 100), (150, 0), (150, 999)]
    assert [rate_factor(solver, *p) for p in at] == pytest.approx([1, 0.5, 1, 0.5, 0.5, 0.5])


@pytest.mark.parametrize("labels", ["right", "wrong", "broken"])
def test_target_labels_never_reach_the_weights(scenes, finished_run, tmp_path, labels):
    coco = json.loads((scenes / "dusk.json").read_text())
    coco["images"].reverse()
    if labels == "wrong":
        coco["annotations"] = [
            a | {"category_id": 1, "iscrowd": 1} for a in coco["annotations"][:3]
        ]
    if labels == "broken":
        coco["annotations"], coco["categories"] = [{"bbox": "?"}], None
    shutil.copytree(scenes / "dusk", tmp_path / "dusk")
    (tmp_path / "dusk.json").write_text(json.dumps(coco))
    # Nor does what the run is scored on, or how often.
    changes = {"DATASETS.TEST": scenes / "dusk.json", "TEST.EVAL_PERIOD": 4}
    train(
        tiny(scenes, tmp_path / "run", changes | {"DATASETS.TRAIN_UNLABEL": tmp_path / "dusk.json"})
    )
    assert same_weights(weights(tmp_path / "run"), weights(finished_run))


def test_without_a_count_the_target_loss_is_off(scenes, finished_run, tmp_path):
    train(tiny(scenes, tmp_path / "unsure", {"CLASS_DIST.TAU": 0.99}))
    train(tiny(scenes, tmp_path / "source", {"CLASS_DIST.TARGET_LABELS": "none"}))
    assert "target loss is off" in (tmp_path / "unsure" / "log.txt").read_text()
    assert same_weights(weights(tmp_path / "unsure"), weights(tmp_path / "source"))
    assert not same_weights(weights(tmp_path / "source"), weights(finished_run))


def test_a_shared_burn_in_gives_the_same_run(scenes, finished_run, tmp_path):
    shared = {"CLASS_DIST.BURN_IN_WEIGHTS": finished_run / "model_burn_in.pth"}
    train(tiny(scenes, tmp_path / "a", shared))
    assert same_weights(weights(tmp_path / "a"), weights(finished_run))
    with pytest.raises(UserError, match="not the end of a burn-in of 4"):
        train(tiny(scenes, tmp_path / "b", shared | {"SEMISUPNET.BURN_UP_STEP": 4}))


@pytest.mark.parametrize(
    "change, mark",
    [
        ({"CLASS_DIST.RATIO": True, "CLASS_DIST.COUNT": "source"}, "oracle"),
        ({"CLASS_DIST.TARGET_LABELS": "supervised"}, "supervised"),
    ],
)
def test_runs_that_use_target_labels_are_marked(scenes, tmp_path, change, mark):
    with pytest.raises(UserError, match="no labels"):
        train(tiny(scenes, tmp_path, change))
    train(tiny(scenes, tmp_path, change | {"DATASETS.TRAIN_UNLABEL": scenes / "dusk.json"}))
    assert logged(tmp_path, mark)[6] == 1
    assert read_checkpoint(tmp_path / "model_final.pth")["mark"] == mark
    if mark == "oracle":
        boxes = load_dataset(scenes / "dusk.json").boxes_per_class()
        used = json.loads((tmp_path / "class_ratios.json").read_text())["predicted"]
        assert used["car"] == pytest.approx(boxes["car"] / sum(boxes.values()))
        source = sum(load_dataset(scenes / "day.json").boxes_per_class().values()) / 12
        assert logged(tmp_path, "pseudo/objects_per_image")[3] == pytest.approx(source)
        passed_on = {"CLASS_DIST.RATIO": tmp_path / "class_ratios.json", "SOLVER.MAX_ITER": 1}
        assert train(tiny(scenes, tmp_path / "next", passed_on))["oracle"] == 1


def test_a_single_class_trains_without_clip(scenes, tmp_path):
    changes = {"CLASS_DIST.CLASSES": ["CAR"], "CLASS_DIST.RATIO": "predicted"}
    changes |= {
        "CLASS_DIST.CLIP_WEIGHTS": "absent.safetensors",
        "DATASETS.VAL": scenes / "day.json",
    }
    results = train(tiny(scenes, tmp_path, changes))
    assert {"bbox/AP50-CAR", "val/bbox/AP50", "val/bbox_student/AP50"} < results.keys()
    assert logged(tmp_path, "pseudo/labels_per_image/CAR")[3] > 0


def test_a_catalog_dataset_trains_like_its_file(scenes, finished_run, tmp_path):
    day = load_dataset(scenes / "day.json")
    DatasetCatalog.register("own_day", lambda: day.records)
    MetadataCatalog.get("own_day").thing_classes = day.classes
    train(tiny(scenes, tmp_path, {"DATASETS.TRAIN_LABEL": (), "DATASETS.TRAIN": "own_day"}))
    assert same_weights(weights(tmp_path), weights(finished_run))


def test_accumulated_gradients_equal_the_whole_batchs(scenes, tmp_path):
    # Equal sizes and no sampling, since padding and random draws differ between the two ways.
    fixed = {"INPUT.MIN_SIZE_TRAIN": 64, "SOLVER.IMG_PER_BATCH_LABEL": 3, "SOLVER.MAX_ITER": 1}
    fixed |= {"MODEL.RPN.BATCH_SIZE_PER_IMAGE": 9999, "DATASETS.TEST": ()}
    gradients = []
    for per_pass in (3, 2):
        cfg = tiny(scenes, tmp_path / str(per_pass), fixed | {"CLASS_DIST.IMS_PER_PASS": per_pass})
        trainer = ClassDistTrainer(cfg)
        trainer.train()
        gradients.append(trainer.model.proposal_generator.rpn_head.conv.weight.grad)
    assert gradients[0].any()
    torch.testing.assert_close(*gradients, rtol=1e-3, atol=1e-7)


R50 = {"MODEL.RESNETS.RES2_OUT_CHANNELS": 32, "MODEL.RESNETS.WIDTH_PER_GROUP": 8}
ONE_LEVEL = {"MODEL.ANCHOR_GENERATOR.SIZES": [[16, 32]], "MODEL.FPN.IN_FEATURES": []}


@pytest.mark.parametrize(
    "model",
    [
        R50
        | {
            "MODEL.META_ARCHITECTURE": "GeneralizedRCNN",
            "MODEL.BACKBONE.NAME": "build_resnet_fpn_backbone",
            "MODEL.RESNETS.OUT_FEATURES": ["res3", "res4", "res5"],
            "MODEL.FPN.IN_FEATURES": ["res3", "res4", "res5"],
            "MODEL.RPN.IN_FEATURES": ["p3", "p4", "p5", "p6"],
            "MODEL.ROI_HEADS.IN_FEATURES": ["p3", "p4", "p5"],
            "MODEL.ANCHOR_GENERATOR.SIZES": [[12], [22], [44], [88]],
            "MODEL.RESNETS.NORM": "BN",
            "MODEL.ROI_HEADS.NAME": "StandardROIHeads",
            "MODEL.ROI_BOX_HEAD.CLS_AGNOSTIC_BBOX_REG": False,
        },
        R50
        | ONE_LEVEL
        | {
            "MODEL.BACKBONE.NAME": "build_resnet_backbone",
            "MODEL.ROI_HEADS.NAME": "Res5ROIHeads",
            "MODEL.RPN.IN_FEATURES": ["res4"],
            "MODEL.ROI_HEADS.IN_FEATURES": ["res4"],
        },
        ONE_LEVEL
        | {
            "MODEL.BACKBONE.NAME": "build_vgg16_backbone",
            "MODEL.RPN.IN_FEATURES": ["vgg4"],
            "MODEL.ROI_HEADS.IN_FEATURES": ["vgg4"],
            "CLASS_DIST.OPTIMIZER": "sgd",
        },
        {"SOLVER.AMP.ENABLED": True, "SOLVER.CLIP_GRADIENTS.ENABLED": True},
    ],
    ids=["stock FPN", "stock C4", "VGG-16", "bfloat16"],
)
def test_other_detectors_share_the_trainer(scenes, tmp_path, model):
    short = {"SOLVER.MAX_ITER": 2, "SEMISUPNET.BURN_UP_STEP": 1, "SOLVER.IMG_PER_BATCH_UNLABEL": 1}
    assert "bbox/AP50" in train(tiny(scenes, tmp_path, model | short))
    assert logged(tmp_path, "loss_cls_pseudo")[1] > 0


def test_eval_only_repeats_the_last_evaluation(scenes, finished_run, tmp_path):
    elsewhere = {"MODEL.WEIGHTS": finished_run / "model_final.pth", "DATASETS.TRAIN_LABEL": "gone"}
    results = evaluate(tiny(scenes, tmp_path, elsewhere))
    assert results == {k: v for k, v in metrics(finished_run)[-1].items() if "bbox" in k}
    for role in ("teacher", "student"):
        file = tmp_path / "inference" / "model_final" / f"test_{role}.json"
        assert file.read_text() == (finished_run / "inference" / "latest" / file.name).read_text()
    assert evaluate_results(scenes / "test.json", file)["AP50"] == results["bbox_student/AP50"]

    results = evaluate(
        tiny(scenes, tmp_path, {"MODEL.WEIGHTS": finished_run / "model_burn_in.pth"})
    )
    assert "bbox_student/AP50" in results and "bbox/AP50" not in results


SHIPPED = sorted(set(CONFIGS.rglob("*.yaml")) - set(CONFIGS.glob("studies/*")))


@pytest.mark.parametrize("file", SHIPPED, ids=lambda file: file.stem)
def test_every_shipped_config_is_valid(file):
    cfg = resolved(load_config(file))
    assert cfg.SOLVER.MAX_ITER > cfg.SEMISUPNET.BURN_UP_STEP
