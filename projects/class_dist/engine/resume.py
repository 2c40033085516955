"""Which changes of config a resumed run can honour."""

import logging
from typing import Any

import yaml
from detectron2.config import CfgNode

from class_dist.engine.checkpoints import Checkpoint
from class_dist.errors import UserError
from class_dist.nested import flatten

logger = logging.getLogger(__name__)

# These define the model or the method: with another value it is another run.
_FIXED = (
    "MODEL.",
    "SEED",
    "INPUT.FORMAT",
    "SEMISUPNET.BURN_UP_STEP",
    "CLASS_DIST.TARGET_LABELS",
    "CLASS_DIST.THRESHOLDS",
    "SEMISUPNET.DIS_TYPE",
    "CLASS_DIST.CLASSES",
    "CLASS_DIST.RENAME",
    "CLASS_DIST.RATIO",
    "CLASS_DIST.ESTIMATOR",
    "CLASS_DIST.PROMPTS",
    "CLASS_DIST.OPTIMIZER",
    "CLASS_DIST.ONCE.",
    "CLASS_DIST.ADD.",
    "CLASS_DIST.LABELLER.",
    "CLASS_DIST.SELECT",
)
_FREE = ("MODEL.DEVICE", "MODEL.WEIGHTS")


def saved_settings(checkpoint: Checkpoint, origin: object) -> dict[str, Any]:
    if "config" not in checkpoint:
        raise UserError(
            f"{origin} is not from a class-dist run, so it cannot be resumed. To start from its "
            "weights, give it as MODEL.WEIGHTS with a new output folder."
        )
    return flatten(yaml.safe_load(checkpoint["config"]))


def check_resume(cfg: CfgNode, fingerprint: str, checkpoint: Checkpoint, origin: object) -> None:
    """Log what has changed since `checkpoint`, or refuse if the run cannot go on with it."""
    before = saved_settings(checkpoint, origin)
    changes = {
        key: f"{key} from {before[key]!r} to {value!r}"
        for key, value in flatten(yaml.safe_load(cfg.dump())).items()
        if before.get(key, value) != value
    }
    fixed: tuple[str, ...] = _FIXED
    if checkpoint["data"] != fingerprint:
        # The same data may move, and may lose an image or gain a label; it may not be swapped.
        changes["data"] = "the training images or their labels"
        fixed += ("DATASETS.TRAIN",)
    refused = [text for key, text in changes.items() if key.startswith(fixed) and key not in _FREE]
    if checkpoint["iteration"] >= cfg.SOLVER.MAX_ITER:
        refused.append(f"SOLVER.MAX_ITER, to fewer than the {checkpoint['iteration'] + 1} done")
    if refused:
        raise UserError(
            f"Cannot resume from {origin}, because of what changed: {'; '.join(refused)}. Undo "
            "that, or start a new run with this checkpoint as MODEL.WEIGHTS."
        )
    for text in changes.values():
        logger.warning("Changed since the checkpoint, and in force from here: %s", text)
