import pickle

import numpy as np
import pytest
import torch
from detectron2.modeling import build_model

from class_dist import ClassDistTrainer, UserError, evaluate
from class_dist.engine.checkpoints import TEACHER, read_checkpoint, weights_under
from runs import same_weights, tiny, weights

SCORES = "roi_heads.box_predictor.cls_score.weight"


@pytest.fixture
def plain(finished_run):
    return weights_under(read_checkpoint(finished_run / "model_final.pth"), TEACHER)


def started(scenes, tmp_path, file, changes=None):
    cfg = tiny(scenes, tmp_path / "run", {"MODEL.WEIGHTS": file} | (changes or {}))
    trainer = ClassDistTrainer(cfg)
    trainer.resume_or_load(resume=False)
    return trainer


def as_zoo_file(path, tensors, **extra):
    arrays = {name: tensor.numpy() for name, tensor in tensors.items()}
    path.write_bytes(pickle.dumps({"model": arrays, "__author__": "Zoo"} | extra, protocol=2))
    return path


def test_a_plain_detectron2_detector_skips_burn_in(scenes, tmp_path, plain):
    stock = {"MODEL.META_ARCHITECTURE": "GeneralizedRCNN", "MODEL.PROPOSAL_GENERATOR.NAME": "RPN"}
    stock |= {"MODEL.ROI_HEADS.NAME": "StandardROIHeads", "MODEL.ROI_HEADS.NUM_CLASSES": 3}
    model = build_model(tiny(scenes, tmp_path, stock))
    model.load_state_dict(plain)
    file = tmp_path / "stock.pth"
    torch.save({"model": model.state_dict(), "trainer": {"best": np.float64(3)}}, file)

    skip = {"SEMISUPNET.BURN_UP_STEP": 0, "SOLVER.MAX_ITER": 1, "SEMISUPNET.EMA_KEEP_RATE": 1}
    trainer = started(scenes, tmp_path, file, skip)
    assert same_weights(trainer.model.state_dict(), plain)
    results = trainer.train()
    assert same_weights(trainer.teacher.model.state_dict(), plain)
    scored = evaluate(tiny(scenes, tmp_path / "eval", {"MODEL.WEIGHTS": file}))
    assert scored == {key: value for key, value in results.items() if key.startswith("bbox/")}


def test_a_zoo_detector_with_other_classes_gets_a_new_predictor(scenes, tmp_path, plain, caplog):
    coco = plain | {SCORES: torch.ones(81, 32), SCORES.replace("weight", "bias"): torch.ones(81)}
    file = as_zoo_file(tmp_path / "zoo.pkl", coco | {"roi_heads.mask_head.x": torch.ones(1)})
    with pytest.raises(UserError, match="teacher would start untrained"):
        started(scenes, tmp_path / "skipped", file, {"SEMISUPNET.BURN_UP_STEP": 0})
    state = started(scenes, tmp_path, file).model.state_dict()
    assert "predictor is reset" in caplog.text
    assert all(torch.equal(state[k], v) for k, v in plain.items() if "box_predictor" not in k)
    assert state[SCORES].shape == (4, 32) and state[SCORES].abs().max() < 0.1


def test_our_checkpoints_classes_are_matched_by_name(scenes, tmp_path, finished_run, plain):
    order = {"CLASS_DIST.CLASSES": ["car", "Tree", "house"]}
    trainer = started(scenes, tmp_path, finished_run / "model_final.pth", order)
    assert torch.equal(trainer.model.state_dict()[SCORES], plain[SCORES][[2, 0, 1, 3]])


def test_a_caffe2_imagenet_backbone_loads_into_a_stock_resnet(scenes, tmp_path):
    stock = {"MODEL.BACKBONE.NAME": "build_resnet_fpn_backbone", "MODEL.RESNETS.WIDTH_PER_GROUP": 4}
    stock |= {"MODEL.RESNETS.OUT_FEATURES": ["res3", "res4"], "MODEL.RESNETS.RES2_OUT_CHANNELS": 16}
    state = ClassDistTrainer.build_model(
        tiny(scenes, tmp_path, stock)
    ).backbone.bottom_up.state_dict()
    blobs = {"fc1000_w": np.zeros((10, 4), np.float32)}
    for name, tensor in state.items():
        for ours, theirs in [
            ("stem.conv1.norm", "res.conv1.norm"),
            ("stem.", ""),
            (".shortcut", ".branch1"),
            *((f".conv{i + 1}", f".branch2{letter}") for i, letter in enumerate("abc")),
            ("res.branch2a", "res.conv1"),
            ("norm.weight", "bn_s"),
            ("norm.bias", "bn_b"),
            ("weight", "w"),
        ]:
            name = name.replace(ours, theirs)
        if "running" not in name:
            blobs[name.replace(".", "_")] = np.full(tensor.shape, 0.25, np.float32)
    file = tmp_path / "R-50.pkl"
    file.write_bytes(pickle.dumps(blobs))
    loaded = started(scenes, tmp_path, file, stock).model.backbone.bottom_up.state_dict()
    assert all((tensor == 0.25).all() for name, tensor in loaded.items() if "running" not in name)

    del blobs["res3_1_branch2a_w"]
    file.write_bytes(pickle.dumps(blobs))
    with pytest.raises(UserError, match="1 missing"):
        started(scenes, tmp_path / "again", file, stock)


@pytest.mark.parametrize(
    "spoil, message",
    [
        (lambda w: {k: v for k, v in w.items() if "res3" not in k}, "missing"),
        (lambda w: {k: v for k, v in w.items() if "rpn_head" not in k}, "missing"),
        (lambda w: w | {"backbone.fpn_output3.bias": torch.ones(5)}, "1 of another shape"),
        (lambda w: w | {"backbone.res9.weight": torch.ones(5)}, "1 not in the model"),
        (lambda w: w | {SCORES: w[SCORES] / 0}, "not finite"),
        (lambda w: {"layer1.weight": torch.ones(5)}, "missing"),
    ],
)
def test_weights_that_do_not_fit_are_an_error(scenes, tmp_path, plain, spoil, message):
    torch.save({"model": spoil(plain)}, tmp_path / "odd.pth")
    with pytest.raises(UserError, match=f"odd.pth does not fit.*{message}"):
        started(scenes, tmp_path, tmp_path / "odd.pth")


class Touches:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


@pytest.mark.parametrize("suffix", [".pth", ".pkl"])
def test_pickled_code_is_not_run(tmp_path, suffix):
    file, content = tmp_path / f"model{suffix}", {"model": Touches(tmp_path / "ran")}
    file.write_bytes(pickle.dumps(content)) if suffix == ".pkl" else torch.save(content, file)
    with pytest.raises(UserError, match="never runs"):
        read_checkpoint(file)
    assert not (tmp_path / "ran").exists()


def test_damaged_missing_and_newer_checkpoints_are_named(finished_run, tmp_path):
    (tmp_path / "cut.pth").write_bytes((finished_run / "model_final.pth").read_bytes()[:9999])
    torch.save({"format_version": 2, "model": weights(finished_run)}, tmp_path / "newer.pth")
    for name in ("cut.pth", "newer.pth", "absent.pth"):
        with pytest.raises(UserError, match=name):
            read_checkpoint(tmp_path / name)
