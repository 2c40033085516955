"""From a config and a checkpoint to detectors."""

import logging
from pathlib import Path
from typing import NamedTuple

from detectron2.config import CfgNode
from detectron2.data import MetadataCatalog
from detectron2.modeling import build_model

from class_dist.engine.checkpoints import STUDENT, TEACHER, read_checkpoint, weights_under
from class_dist.engine.run_data import load_run_data
from class_dist.engine.weights import load_weights
from class_dist.errors import UserError
from class_dist.modeling.rcnn import ClassDistRCNN
from class_dist.settings import resolved

logger = logging.getLogger(__name__)


class Loaded(NamedTuple):
    models: dict[str, ClassDistRCNN]  # The "teacher", then the "student", of those that there are.
    classes: list[str]
    mark: str  # If target labels steered them, "supervised" or "oracle".


def load_models(cfg: CfgNode, location: str | Path, most: int = 2) -> Loaded:
    cfg, checkpoint = resolved(cfg), read_checkpoint(location, mapped=True)
    classes = checkpoint.get("classes") or cfg.CLASS_DIST.CLASSES or _source_classes(cfg, location)
    cfg.MODEL.ROI_HEADS.NUM_CLASSES, cfg.CLASS_DIST.BACKBONE_WEIGHTS = len(classes), ""
    prefixes = {"teacher": TEACHER, "student": STUDENT}
    held = [
        (role, w) for role, prefix in prefixes.items() if (w := weights_under(checkpoint, prefix))
    ]
    models = {}
    for role, weights in held[:most] or [("teacher", checkpoint["model"])]:
        models[role] = build_model(cfg).eval()
        load_weights(models[role], weights, location)
    if checkpoint.get("mark"):
        logger.warning("%s is marked %s: it had the target's labels.", location, checkpoint["mark"])
    return Loaded(models, list(classes), checkpoint.get("mark", ""))


def _source_classes(cfg: CfgNode, location: str | Path) -> list[str]:
    """For Detectron2's and Adaptive Teacher's checkpoints, which name no classes."""
    for name in cfg.DATASETS.TRAIN_LABEL[:1]:
        known = (
            MetadataCatalog.get(name).get("thing_classes", ()) if name in MetadataCatalog else ()
        )
        if len(known) == cfg.MODEL.ROI_HEADS.NUM_CLASSES:
            return list(known)
    cfg = cfg.clone()
    cfg.CLASS_DIST.TARGET_LABELS, cfg.DATASETS.TEST, cfg.DATASETS.VAL = "none", (), ()
    try:
        return load_run_data(cfg).classes
    except UserError as error:
        raise UserError(
            f"{location} does not name its classes. List them in order in CLASS_DIST.CLASSES, or "
            f"make the source available: {error}"
        ) from error
