"""What a config written for Adaptive Teacher means here."""

import logging
from collections.abc import Mapping
from typing import Any

from class_dist.errors import UserError

logger = logging.getLogger(__name__)

ARCHITECTURE = "DAobjTwoStagePseudoLabGeneralizedRCNN"

# Its defaults, where ours differ.
DEFAULTS = {
    "SEMISUPNET.BBOX_THRESHOLD": 0.7,
    "SEMISUPNET.BURN_UP_STEP": 12000,
    "SEMISUPNET.EMA_KEEP_RATE": 0.0,
    "SEMISUPNET.UNSUP_LOSS_WEIGHT": 4.0,
    "SOLVER.IMG_PER_BATCH_LABEL": 1,
    "SOLVER.IMG_PER_BATCH_UNLABEL": 1,
}
# What its trainers do, in our settings.
_BOTH_TRAINERS = {
    "SEMISUPNET.Trainer": "ateacher",
    "SEMISUPNET.DIS_TYPE": "res4",
    "MODEL.ROI_HEADS.SCORE_THRESH_TEST": 0.05,
    "CLASS_DIST.PRECISION": "fp32",
    "CLASS_DIST.SELECT": "last",
}
_ATEACHER = {
    "CLASS_DIST.THRESHOLDS": "fixed",
    "CLASS_DIST.SOURCE_VIEWS": "both",
    "CLASS_DIST.STRONG_LONG_SIDE": (),
    "CLASS_DIST.PSEUDO_BOX_LOSSES": False,
    "CLASS_DIST.TEACHER_MODE": "train",
    "CLASS_DIST.RESTART_OPTIMIZER": False,
}
# Keys that it accepts and never reads, or reads only for a split that is refused.
UNREAD = {
    "SEMISUPNET.SUP_LOSS_WEIGHT": 0.5,
    "SEMISUPNET.MLP_DIM": 128,
    "SEMISUPNET.PSEUDO_BBOX_SAMPLE": "thresholding",
    "SEMISUPNET.LOSS_WEIGHT_TYPE": "standard",
    "MODEL.RPN.UNSUP_LOSS_WEIGHT": 1.0,
    "MODEL.RPN.LOSS": "CrossEntropy",
    "DATALOADER.RANDOM_DATA_SEED": 0,
    "DATALOADER.RANDOM_DATA_SEED_PATH": "dataseed/COCO_supervision.txt",
    "TEST.VAL_LOSS": True,
    "TEST.EVALUATOR": "COCOeval",
    "EMAMODEL.SUP_CONSIST": True,
}


def wrote(settings: Mapping[str, Any]) -> bool:
    """Whether `settings` are Adaptive Teacher's. A config.yaml of ours has a format version."""
    named = settings.get("MODEL.META_ARCHITECTURE") == ARCHITECTURE
    return named or bool(
        settings.get("SEMISUPNET.Trainer") and "CLASS_DIST.FORMAT_VERSION" not in settings
    )


def translation(values: Mapping[str, Any], stated: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that give `values` their meaning there. Ours that are `stated` stand."""
    for key in ("MODEL.RPN.LOSS_WEIGHT", "MODEL.RPN.BBOX_REG_LOSS_WEIGHT"):
        if values[key] != 1:
            raise UserError(f"{key} must be 1: Adaptive Teacher applies any other value twice.")
    baseline = values["SEMISUPNET.Trainer"] == "baseline"
    implied = _BOTH_TRAINERS | ({"CLASS_DIST.TARGET_LABELS": "none"} if baseline else _ATEACHER)
    settings = {key: value for key, value in implied.items() if key not in stated}
    settings["MODEL.META_ARCHITECTURE"] = "ClassDistRCNN"
    if baseline:  # It reads only Detectron2's keys, and never has a teacher.
        settings["DATASETS.TRAIN_LABEL"] = values["DATASETS.TRAIN"]
        settings["SOLVER.IMG_PER_BATCH_LABEL"] = values["SOLVER.IMS_PER_BATCH"]
        settings["SEMISUPNET.BURN_UP_STEP"] = values["SOLVER.MAX_ITER"]
    return settings


def log_differences(values: Mapping[str, Any]) -> None:
    if values["SEMISUPNET.Trainer"]:
        logger.info(
            "This is an Adaptive Teacher config. Its scores here are VOC-style AP50, whichever "
            "evaluator it would use there, and crowd boxes are not trained on as background."
        )
    for key, default in UNREAD.items():
        if values[key] != default:
            logger.info("%s has no effect, here or in Adaptive Teacher.", key)
