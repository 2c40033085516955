"""`export`: a detector in Detectron2's own terms."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from detectron2.config import CfgNode, get_cfg
from detectron2.layers import ShapeSpec
from detectron2.modeling import build_backbone

from class_dist.engine.checkpoints import Weights, write_tensors
from class_dist.engine.weights import DISCRIMINATOR
from class_dist.errors import UserError
from class_dist.files import require_empty, write_text
from class_dist.inference.detector import Detector
from class_dist.modeling import backbones
from class_dist.modeling.foundation import FrozenDinov2
from class_dist.nested import flatten
from class_dist.settings import merge

_STOCK_HEADS = {"ClassDistROIHeads": "StandardROIHeads", "ClassDistRes5ROIHeads": "Res5ROIHeads"}
# Detectron2's other FPN needs a level at stride 32, which our light detector lacks.
_STOCK_RESNET18 = {
    "MODEL.BACKBONE.NAME": "build_retinanet_resnet_fpn_backbone",
    "MODEL.RESNETS.DEPTH": 18,
    "MODEL.RESNETS.RES2_OUT_CHANNELS": 64,
    "MODEL.RESNETS.OUT_FEATURES": ["res2", "res3", "res4", "res5"],
    "MODEL.RESNETS.NORM": "FrozenBN",
}


def export(
    run: str | Path,
    folder: str | Path,
    *,
    config_file: str | Path | None = None,
    overrides: Sequence[Any] = (),
) -> dict[str, Any]:
    """Write config.yaml, model.pth and classes.json for Detectron2's `DefaultPredictor`.

    The result's `needs` names the module that registers the backbone, if Detectron2 lacks it.
    """
    folder = Path(folder).expanduser().absolute()
    require_empty(folder)
    detector = Detector(run, config_file, overrides)
    if isinstance(detector.model.backbone, FrozenDinov2):
        raise UserError(f"{run} is a labeller, and Detectron2 has no DINOv2. `predict` runs it.")
    cfg = _stock_config(detector, folder / "model.pth")
    tensors = detector.model.state_dict().items()
    weights = {name: value.cpu() for name, value in tensors if not name.startswith(DISCRIMINATOR)}
    if backbones.build_resnet18_fpn_backbone.__name__ == cfg.MODEL.BACKBONE.NAME:
        weights = _as_stock_resnet18(cfg, weights)
    write_tensors(folder / "model.pth", {"model": weights})
    write_text(folder / "classes.json", json.dumps(detector.classes, ensure_ascii=False) + "\n")
    write_text(folder / "config.yaml", cfg.dump())
    return {
        "weights": detector.weights,
        "config": str(folder / "config.yaml"),
        "model": cfg.MODEL.WEIGHTS,
        "classes": detector.classes,
        "needs": backbones.__name__ if hasattr(backbones, cfg.MODEL.BACKBONE.NAME) else None,
    }


def _stock_config(detector: Detector, weights: Path) -> CfgNode:
    cfg, own = get_cfg(), flatten(detector.cfg)
    parts = ("MODEL.", "INPUT.", "TEST.DETECTIONS_PER_IMAGE")
    merge(cfg, {key: own[key] for key in flatten(cfg) if key.startswith(parts)})
    cfg.MODEL.META_ARCHITECTURE, cfg.MODEL.PROPOSAL_GENERATOR.NAME = "GeneralizedRCNN", "RPN"
    cfg.MODEL.ROI_HEADS.NAME = _STOCK_HEADS[cfg.MODEL.ROI_HEADS.NAME]
    cfg.MODEL.ROI_HEADS.NUM_CLASSES, cfg.MODEL.WEIGHTS = len(detector.classes), str(weights)
    return cfg


def _as_stock_resnet18(cfg: CfgNode, weights: Weights) -> Weights:
    """Changes `cfg` too. The stock backbone's further stages feed no head, and get zeros."""
    merge(cfg, _STOCK_RESNET18)
    stock = build_backbone(cfg, ShapeSpec(channels=3)).state_dict(prefix="backbone.")
    renamed = {
        re.sub(r"\bstem\.0\b", "stem.conv1", name).replace(".downsample.", ".shortcut."): value
        for name, value in weights.items()
    }
    return {name: torch.zeros_like(value) for name, value in stock.items()} | renamed
