"""Which changes of config a resumed run can honour."""

import logging

import yaml
from detectron2.config import CfgNode

from class_dist.engine.checkpoints import Checkpoint
from class_dist.errors import UserError
from class_dist.settings import flatten

logger = logging.getLogger(__name__)

# These define the model, the data or the method: with another value it is another run.
_FIXED = (
    "MODEL.",
    "SEED",
    "INPUT.FORMAT",
    "SEMISUPNET.BURN_UP_STEP",
    *(
        f"CLASS_DIST.{key}"
        for key in [
            "TARGET_LABELS",
            "CLASSES",
            "RENAME",
            "RATIO",
            "ESTIMATOR",
            "PROMPTS",
            "CLIP_WEIGHTS",
            "BACKBONE_WEIGHTS",
            "BURN_IN_WEIGHTS",
            "OPTIMIZER",
        ]
    ),
)
_FREE = ("MODEL.DEVICE",)


def check_resume(cfg: CfgNode, fingerprint: str, checkpoint: Checkpoint, origin: object) -> None:
    """Log what has changed since `checkpoint`, or refuse if the run cannot go on with it."""
    if "config" not in checkpoint:
        raise UserError(
            f"{origin} is not from a class-dist run, so it cannot be resumed. To start from its "
            "weights, give it as MODEL.WEIGHTS with a new output folder."
        )
    before, now = (flatten(yaml.safe_load(text)) for text in (checkpoint["config"], cfg.dump()))
    changes = {
        key: f"{key} from {before[key]!r} to {value!r}"
        for key, value in now.items()
        if before.get(key, value) != value
    }
    refused = [text for key, text in changes.items() if key.startswith(_FIXED) and key not in _FREE]
    if checkpoint["data"] != fingerprint:
        refused.append("the training images or their labels")
    if checkpoint["iteration"] >= cfg.SOLVER.MAX_ITER:
        refused.append(f"SOLVER.MAX_ITER, to fewer than the {checkpoint['iteration'] + 1} done")
    if refused:
        raise UserError(
            f"Cannot resume from {origin}, because of what changed: {'; '.join(refused)}. Undo "
            "that, or start a new run with this checkpoint as MODEL.WEIGHTS."
        )
    for text in changes.values():
        logger.warning("Changed since the checkpoint, and in force from here: %s", text)
