"""Configs and checkpoints in Adaptive Teacher's terms, and its method on our trainer."""

import pytest
import torch
import yaml
from detectron2.utils.events import EventStorage

from class_dist import ClassDistTrainer, Detector, UserError, load_config, train
from class_dist.data.views import Views
from class_dist.engine.lessons import source_lessons
from class_dist.engine.student import Student
from class_dist.modeling.discriminator import SOURCE, Discriminator
from class_dist.settings import resolved
from runs import metrics, same_weights, tiny, weights

METHOD = {
    "SEMISUPNET.DIS_TYPE": "p4",
    "SEMISUPNET.BBOX_THRESHOLD": 0.2,
    "CLASS_DIST.THRESHOLDS": "fixed",
    "CLASS_DIST.SOURCE_VIEWS": "both",
    "CLASS_DIST.PSEUDO_BOX_LOSSES": False,
    "CLASS_DIST.TEACHER_MODE": "train",
}


def their_config(scenes, folder, *overrides):
    content = {
        "OUTPUT_DIR": str(folder),
        "MODEL": {
            "META_ARCHITECTURE": "DAobjTwoStagePseudoLabGeneralizedRCNN",
            "BACKBONE": {"NAME": "build_vgg_backbone"},
            "PROPOSAL_GENERATOR": {"NAME": "PseudoLabRPN"},
            "RPN": {"IN_FEATURES": ["vgg4"]},
            "ROI_HEADS": {"NAME": "StandardROIHeadsPseudoLab", "IN_FEATURES": ["vgg4"]},
            "ROI_BOX_HEAD": {"NAME": "FastRCNNConvFCHead", "NUM_FC": 1, "FC_DIM": 16},
        },
        "INPUT": {"MIN_SIZE_TRAIN": "(64,)", "MIN_SIZE_TEST": 64},
        "DATALOADER": {"NUM_WORKERS": 0},
        "DATASETS": {
            "TRAIN_LABEL": f'("{scenes}/day.json",)',
            "TRAIN_UNLABEL": f'("{scenes}/dusk",)',
        },
        "SOLVER": {"MAX_ITER": 2, "LR_SCHEDULER_NAME": "WarmupTwoStageMultiStepLR"},
        "SEMISUPNET": {"Trainer": "ateacher", "BURN_UP_STEP": 1, "DIS_TYPE": "vgg4"},
    }
    content["SOLVER"] |= {"STEPS": "(5,)", "FACTOR_LIST": "(1, 0.5)"}
    content["MODEL"]["ROI_BOX_HEAD"]["POOLER_RESOLUTION"] = 2
    folder.mkdir(exist_ok=True)
    (folder / "theirs.yaml").write_text(yaml.safe_dump(content))
    return load_config(folder / "theirs.yaml", overrides)


def test_their_config_trains_and_their_checkpoint_loads(scenes, tmp_path):
    cfg = their_config(scenes, tmp_path)
    assert (cfg.SEMISUPNET.UNSUP_LOSS_WEIGHT, cfg.SEMISUPNET.BBOX_THRESHOLD) == (4, 0.7)
    train(cfg)
    assert {"loss_D_img_s", "loss_D_img_t", "loss_cls_pseudo"} < metrics(tmp_path)[-2].keys()
    assert "starts from random weights" in (tmp_path / "log.txt").read_text()
    saved = weights(tmp_path)
    assert {
        "modelTeacher.backbone.vgg4.7.running_var",
        "modelStudent.D_img.conv1.weight",
    } < saved.keys()

    # As it saves one on several GPUs: no class names, and a wrapped student.
    theirs = {k.replace("modelStudent.", "modelStudent.module."): v for k, v in saved.items()}
    torch.save({"model": theirs}, tmp_path / "theirs.pth")
    detector = Detector(tmp_path / "theirs.pth", tmp_path / "theirs.yaml")
    assert detector.classes == ["tree", "house", "car"]
    assert same_weights(detector.model.state_dict(), Detector(tmp_path).model.state_dict())
    further = their_config(scenes, tmp_path / "more", "MODEL.WEIGHTS", tmp_path / "theirs.pth")
    trainer = ClassDistTrainer(further)
    trainer.resume_or_load(resume=False)
    assert same_weights(trainer.model.state_dict(), detector.model.state_dict())


@pytest.mark.parametrize(
    "key, value",
    [
        ("DATALOADER.SUP_PERCENT", 10),
        ("DATASETS.CROSS_DATASET", False),
        ("MODEL.RPN.LOSS_WEIGHT", 2),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(scenes, tmp_path, key, value):
    with pytest.raises(UserError, match=key):
        resolved(their_config(scenes, tmp_path, key, value))


def test_the_method_resumes_exactly(scenes, tmp_path):
    train(tiny(scenes, tmp_path / "whole", METHOD))
    train(tiny(scenes, tmp_path / "parts", METHOD | {"SOLVER.MAX_ITER": 5}))
    train(tiny(scenes, tmp_path / "parts", METHOD), resume=True)
    assert same_weights(weights(tmp_path / "whole"), weights(tmp_path / "parts"))
    rows = metrics(tmp_path / "whole")
    assert not any("loss_soft_pseudo" in row for row in rows)
    assert max(row.get("pseudo/objects_per_image", 0) for row in rows) > 0


def test_reusing_features_changes_no_gradient(scenes, tmp_path):
    # No sampling, so that both ways see the same anchors.
    trainer = ClassDistTrainer(
        tiny(scenes, tmp_path, METHOD | {"MODEL.RPN.BATCH_SIZE_PER_IMAGE": 9999})
    )
    batch = [Views.from_config(trainer.cfg).weak_and_strong(trainer.data.source.records[0])]
    student, gradients = Student(trainer.model, trainer.optimizer, 1), []
    for separate_pass in (True, False):
        torch.manual_seed(0)
        with EventStorage():
            student.learn(
                source_lessons(trainer.cfg, batch, with_target=True, batch_norm=separate_pass)
            )
        gradients.append(trainer.model.backbone.fpn_output4.weight.grad.clone())
    torch.testing.assert_close(*gradients, rtol=1e-3, atol=1e-6)


def test_the_discriminator_reverses_the_gradient():
    torch.manual_seed(0)
    judge, features = Discriminator(4).double(), torch.randn(1, 4, 3, 3).double().requires_grad_()
    (loss,) = judge(features, SOURCE).values()
    loss.backward()
    assert (
        judge(features - features.grad, SOURCE)["loss_D_img_s"] > loss
    )  # A descent step fools it.
