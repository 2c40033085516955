"""Putting a checkpoint's weights into a model, whole or not at all."""

import logging
from collections.abc import Sequence

import torch
from detectron2.checkpoint.c2_model_loading import align_and_update_state_dicts
from detectron2.config import CfgNode

from class_dist.data.dataset import class_indices
from class_dist.engine.checkpoints import (
    TEACHER,
    Checkpoint,
    Weights,
    detector_weights,
    read_checkpoint,
    weights_under,
)
from class_dist.errors import UserError
from class_dist.modeling.backbones import VGG16, ResNet18
from class_dist.modeling.foundation import FrozenDinov2

logger = logging.getLogger(__name__)

_PREDICTOR = "roi_heads.box_predictor."
_HEADS = ("proposal_generator.", "roi_heads.")
DISCRIMINATOR = "D_img."
# In some checkpoints, with nothing learnt about boxes: constants, and parts that we do not run.
_SPARE = ("pixel_mean", "pixel_std", "cell_anchors", "mask_head.", "keypoint_head.")


def load_weights(model: torch.nn.Module, weights: Weights, origin: object) -> None:
    """Fill every tensor of `model`, and use every one of `weights`."""
    needed = model.state_dict()
    weights = {k: v for k, v in weights.items() if not any(part in k for part in _SPARE)}
    # A discriminator is no part of the detector: either side may lack one.
    stored, own = (
        {k: v for k, v in side.items() if k.startswith(DISCRIMINATOR)} for side in (weights, needed)
    )
    if not (stored and own):
        weights = {k: v for k, v in weights.items() if k not in stored} | own
    faults = {
        "missing": [k for k in needed if k not in weights],
        "not in the model": [k for k in weights if k not in needed],
        "of another shape": [
            k for k in needed if k in weights and weights[k].shape != needed[k].shape
        ],
        "not finite": [k for k in needed if k in weights and not weights[k].isfinite().all()],
    }
    if found := [
        f"{len(keys)} {fault}, such as {keys[0]}" for fault, keys in faults.items() if keys
    ]:
        raise UserError(f"{origin} does not fit the config's model. Tensors: {'; '.join(found)}.")
    model.load_state_dict(weights)


def start_weights(cfg: CfgNode, model: torch.nn.Module) -> Checkpoint | None:
    """Give a new run the weights that `cfg` names. Returns their checkpoint if it is a burn-in."""
    own, burn_in = cfg.CLASS_DIST, cfg.SEMISUPNET.BURN_UP_STEP
    origin = own.BURN_IN_WEIGHTS or cfg.MODEL.WEIGHTS
    checkpoint = read_checkpoint(origin) if origin else {}
    detects = bool(origin) and initialise(model, checkpoint, own.CLASSES, origin)
    if own.BURN_IN_WEIGHTS:
        if (
            not detects
            or checkpoint.get("iteration") != burn_in - 1
            or weights_under(checkpoint, TEACHER)
        ):
            raise UserError(
                f"{origin} is not the end of a burn-in of {burn_in} iterations "
                f"(SEMISUPNET.BURN_UP_STEP) on the classes {', '.join(own.CLASSES)}."
            )
        if burn_in >= cfg.SOLVER.MAX_ITER:
            raise UserError("SOLVER.MAX_ITER includes the burn-in, so it leaves nothing to train.")
        return checkpoint
    if not burn_in and not detects:
        raise UserError(
            "SEMISUPNET.BURN_UP_STEP is 0, so the teacher would start untrained. Burn in, or give "
            "MODEL.WEIGHTS a detector of these classes."
        )
    ours = any(isinstance(part, VGG16 | ResNet18 | FrozenDinov2) for part in model.modules())
    if not origin and not (ours and own.BACKBONE_WEIGHTS):
        logger.warning("The backbone starts from random weights: the config names none for it.")
    return None


def initialise(
    model: torch.nn.Module, checkpoint: Checkpoint, classes: Sequence[str], origin: object
) -> bool:
    """Start `model` from a backbone or a detector. True if it can now detect `classes`."""
    weights, fresh = detector_weights(checkpoint), model.state_dict()
    if checkpoint.get("matching_heuristics"):
        caffe2 = checkpoint.get("__author__") == "Caffe2"
        weights = align_and_update_state_dicts(fresh, weights, c2_conversion=caffe2)
        weights = {k: v for k, v in weights.items() if k in fresh}  # Less the ImageNet classifier.
        if caffe2:  # Its batch norms are stored with the statistics folded in.
            weights = {k: v for k, v in fresh.items() if ".running_" in k} | weights

    if not any(name.startswith(_PREDICTOR) for name in weights):
        untrained = {k: v for k, v in fresh.items() if k.startswith((*_HEADS, "backbone.fpn_"))}
        load_weights(model, untrained | weights, origin)
        logger.info("Backbone loaded from %s.", origin)
        return False
    predictor = _predictor_for(classes, weights, checkpoint.get("classes"), origin)
    reset = {k: v for k, v in fresh.items() if k.startswith(_PREDICTOR)}
    load_weights(model, weights | (predictor or reset), origin)
    logger.info("Detector loaded from %s.", origin)
    if not predictor:
        logger.warning("Its classes differ from this run's, so the box predictor is reset.")
    return bool(predictor)


def _predictor_for(
    classes: Sequence[str], weights: Weights, known: Sequence[str] | None, origin: object
) -> Weights:
    """The checkpoint's predictor with its rows in the order of `classes`, if it has them all."""
    predictor = {k: v for k, v in weights.items() if k.startswith(_PREDICTOR)}
    count = len(predictor.get(f"{_PREDICTOR}cls_score.bias", ())) - 1
    rows = class_indices(classes, known or classes)
    if count != len(classes) or -1 in rows:
        return {}
    if not known:
        logger.warning("%s names no classes; taking them to be %s, in order.", origin, classes)
    for name, tensor in predictor.items():
        if "cls_score" in name:
            predictor[name] = tensor[[*rows, count]]
        elif len(tensor) == 4 * count:
            predictor[name] = tensor.unflatten(0, (count, 4))[rows].flatten(0, 1)
    return predictor
