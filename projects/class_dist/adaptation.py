"""`adapt`: from a source and a target to an adapted detector, with no config."""

import logging
import os
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Any

from class_dist.engine.forecast import forecast_seconds
from class_dist.engine.recipe import describe, recipe_for, tailor
from class_dist.engine.run_data import load_run_data
from class_dist.engine.run_folder import PICTURE, REPORT, RunFolder
from class_dist.engine.runs import run_log
from class_dist.engine.trainer import ClassDistTrainer
from class_dist.errors import UserError
from class_dist.experiments.records import RunRecord
from class_dist.selection.verdict import verdict
from class_dist.settings import CONFIGS, load_config, resolved

logger = logging.getLogger(__name__)

Data = str | Path


def unused_folder(stem: str) -> Path:
    """output/<stem>, or with the first number that makes it new."""
    names = (Path("output", stem if n == 1 else f"{stem}-{n}") for n in count(1))
    return next(name for name in names if not name.exists())


def adapt(
    source: Data,
    target: Data,
    *,
    val: Data | None = None,
    test: Data | None = None,
    output: Data | None = None,
    config_file: Data | None = None,
    overrides: Sequence[Any] = (),
    resume: bool = False,
) -> dict[str, Any]:
    """Train on `source`, adapt to `target`, and score on `val` and `test` if given.

    Without `config_file`, the recipe is fitted to the hardware and the data, around the KEY, VALUE
    pairs in `overrides`. Returns the paths written, and the scores `before` and `after` adapting.
    """
    device = resolved(load_config(config_file or "", overrides)).MODEL.DEVICE
    cfg = resolved(load_config(config_file or CONFIGS / recipe_for(device).config, overrides))
    named = {"TRAIN_LABEL": source, "TRAIN_UNLABEL": target, "VAL": val, "TEST": test}
    # A config's own test sets belong to its own source and target.
    for key, name in named.items():
        if name or f"DATASETS.{key}" not in overrides[::2]:
            cfg.DATASETS[key] = (str(name),) if name else ()
    if output is None and "OUTPUT_DIR" not in overrides[::2]:
        if resume:
            raise UserError("--resume needs --output, the folder of the run to continue.")
        output = unused_folder("adapt")
    cfg.OUTPUT_DIR = os.path.abspath(output or cfg.OUTPUT_DIR)
    if not resume:
        RunFolder(cfg.OUTPUT_DIR).refuse_overwrite()

    with run_log(cfg.OUTPUT_DIR):
        data = load_run_data(cfg)
        if not config_file:
            tailor(cfg, data, stated=overrides[::2])
        logger.info("%s", describe(cfg))
        trainer = ClassDistTrainer(cfg, data)
        trainer.resume_or_load(resume)
        minutes = max(1, round(forecast_seconds(trainer) / 60))
        logger.info("This will take about %d min. The run is in %s.", minutes, cfg.OUTPUT_DIR)
        trainer.train()
        return _outcome(trainer)


def _outcome(trainer: ClassDistTrainer) -> dict[str, Any]:
    folder, run = trainer.folder, RunRecord.read(trainer.folder.path)
    pages = {"picture": folder.path / PICTURE, "report": folder.path / REPORT}
    return {
        "output": str(folder.path),
        "model": str(folder.chosen_checkpoint()),
        **{key: str(path) for key, path in pages.items() if path.exists()},
        "before": run.scores(run.burn_in),
        "after": run.scores(run.chosen[0]) if run.length > run.burn_in else {},
        "iterations": run.chosen[0],
        "chosen_by": run.chosen[1],
        "verdict": (found := verdict(run)) and found._asdict(),
        "mark": trainer.mark,
    }
