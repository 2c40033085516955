"""Training and evaluation from a config, start to finish."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from detectron2.config import CfgNode
from detectron2.utils import comm

from class_dist.engine.checkpoints import STUDENT, TEACHER, read_checkpoint, weights_under
from class_dist.engine.run_data import load_run_data, load_scored
from class_dist.engine.run_folder import RunFolder
from class_dist.engine.scoring import score_models
from class_dist.engine.trainer import ClassDistTrainer
from class_dist.engine.weights import load_weights
from class_dist.errors import UserError
from class_dist.logs import console_log, file_log
from class_dist.modeling.rcnn import ClassDistRCNN
from class_dist.settings import resolved

logger = logging.getLogger(__name__)


@contextmanager
def run_log(output: str | Path) -> Iterator[None]:
    """Log to the run's log.txt, and to the console unless the program has set up logging."""
    with ExitStack() as logs:
        if comm.is_main_process():
            if not logger.hasHandlers():
                logs.enter_context(console_log())
            logs.enter_context(file_log(Path(output) / "log.txt"))
        yield


def train(cfg: CfgNode, resume: bool = False) -> dict[str, float]:
    """Run `cfg` in its OUTPUT_DIR, and return the last evaluation."""
    if not resume:
        RunFolder(cfg.OUTPUT_DIR).refuse_overwrite()
    with run_log(cfg.OUTPUT_DIR):
        trainer = ClassDistTrainer(cfg)
        trainer.resume_or_load(resume)
        return trainer.train()


def load_models(cfg: CfgNode, location: str | Path) -> tuple[dict[str, ClassDistRCNN], list[str]]:
    """The "teacher" and "student" that a checkpoint holds, and the names of their classes."""
    cfg, checkpoint = resolved(cfg), read_checkpoint(location)
    # A plain Detectron2 checkpoint names no classes, so they are taken to be the source's.
    classes = checkpoint.get("classes") or cfg.CLASS_DIST.CLASSES or _source_classes(cfg)
    cfg.MODEL.ROI_HEADS.NUM_CLASSES, cfg.CLASS_DIST.BACKBONE_WEIGHTS = len(classes), ""
    parts = {
        "teacher": weights_under(checkpoint, TEACHER),
        "student": weights_under(checkpoint, STUDENT),
    }
    models = {}
    for role, weights in (
        parts if any(parts.values()) else {"teacher": checkpoint["model"]}
    ).items():
        if weights:
            models[role] = ClassDistTrainer.build_model(cfg).eval()
            load_weights(models[role], weights, location)
    if checkpoint.get("mark"):
        logger.warning("%s is marked %s: it had the target's labels.", location, checkpoint["mark"])
    return models, list(classes)


def _source_classes(cfg: CfgNode) -> list[str]:
    cfg = cfg.clone()
    cfg.CLASS_DIST.TARGET_LABELS, cfg.DATASETS.TEST, cfg.DATASETS.VAL = "none", (), ()
    return load_run_data(cfg).classes


def evaluate(cfg: CfgNode, resume: bool = False) -> dict[str, float]:
    """Score MODEL.WEIGHTS, or the last checkpoint in OUTPUT_DIR if `resume` or there are none."""
    cfg = resolved(cfg)
    last = RunFolder(cfg.OUTPUT_DIR).last_checkpoint()
    location = (last or cfg.MODEL.WEIGHTS) if resume else (cfg.MODEL.WEIGHTS or last)
    if not location:
        raise UserError(f"Nothing to score: give MODEL.WEIGHTS, since {cfg.OUTPUT_DIR} has no run.")
    if not cfg.DATASETS.TEST and not cfg.DATASETS.VAL:
        raise UserError("Nothing to score on: DATASETS.TEST and DATASETS.VAL are empty.")
    with run_log(cfg.OUTPUT_DIR):
        logger.info("Scoring %s.", location)
        models, classes = load_models(cfg, location)
        folder = Path(cfg.OUTPUT_DIR) / "inference" / Path(location).stem
        datasets = load_scored(cfg, classes)
        return score_models(cfg, models, datasets, ClassDistTrainer.build_evaluator, folder)
