"""Training and evaluation from a config, start to finish."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from detectron2.config import CfgNode
from detectron2.utils import comm

from class_dist.engine.models import load_models
from class_dist.engine.run_data import load_scored
from class_dist.engine.run_folder import RunFolder
from class_dist.engine.scoring import score_models
from class_dist.engine.trainer import ClassDistTrainer
from class_dist.errors import UserError
from class_dist.logs import console_log, file_log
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


def evaluate(cfg: CfgNode, resume: bool = False) -> dict[str, float]:
    """Score MODEL.WEIGHTS, or the run in OUTPUT_DIR if `resume` or there are none."""
    cfg = resolved(cfg)
    last = RunFolder(cfg.OUTPUT_DIR).chosen_checkpoint()
    location = (last or cfg.MODEL.WEIGHTS) if resume else (cfg.MODEL.WEIGHTS or last)
    if not location:
        raise UserError(f"Nothing to score: give MODEL.WEIGHTS, since {cfg.OUTPUT_DIR} has no run.")
    if not cfg.DATASETS.TEST and not cfg.DATASETS.VAL:
        raise UserError("Nothing to score on: DATASETS.TEST and DATASETS.VAL are empty.")
    with run_log(cfg.OUTPUT_DIR):
        logger.info("Scoring %s.", location)
        models, classes, _ = load_models(cfg, location)
        folder = Path(cfg.OUTPUT_DIR) / "inference" / Path(location).stem
        datasets = load_scored(cfg, classes)
        return score_models(cfg, models, datasets, ClassDistTrainer.build_evaluator, folder)
