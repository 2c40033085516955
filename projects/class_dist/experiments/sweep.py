"""`sweep`: the runs of a study, each once, with one burn-in among those that can share it."""

import hashlib
import json
import logging
import os
import signal
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from detectron2.config import CfgNode

import class_dist
from class_dist.cli.reporting import exit_status
from class_dist.engine.launch import launch
from class_dist.engine.run_folder import BURN_IN, RunFolder
from class_dist.engine.runs import train
from class_dist.errors import Interrupted, UserError
from class_dist.experiments.comparison import compare
from class_dist.experiments.ranking import rank
from class_dist.experiments.records import RunRecord
from class_dist.experiments.study import Study, Trial, read_study
from class_dist.files import read_json, write_text
from class_dist.nested import flatten
from class_dist.ratios.study import run_ratio_study
from class_dist.report.comparison import FORMATS
from class_dist.settings import load_config, merge, resolved

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1
DONE = "sweep.json"  # In a run's folder: what was asked of it, and whether it has finished.
# These change no weights, so a study may change them for a run that it has begun.
_FREE = (
    "OUTPUT_DIR",
    "MODEL.DEVICE",
    "DATALOADER.NUM_WORKERS",
    "DATASETS.TEST",
    "DATASETS.DIAGNOSE",
    "SOLVER.MAX_ITER",
    "SOLVER.CHECKPOINT_PERIOD",
    "TEST.EVAL_PERIOD",
    "CLASS_DIST.KEEP_CHECKPOINTS",
    "CLASS_DIST.REPORT",
)
# These act only after burn-in. A setting that is not listed keeps two burn-ins apart.
_AFTER_BURN_IN = tuple(
    f"{group}.{name}"
    for group, names in {
        "SOLVER": "IMG_PER_BATCH_UNLABEL",
        "SEMISUPNET": "EMA_KEEP_RATE UNSUP_LOSS_WEIGHT TEACHER_UPDATE_ITER BBOX_THRESHOLD "
        "DIS_LOSS_WEIGHT",
        "CLASS_DIST": "THRESHOLDS RATIO ESTIMATOR PROMPTS CLIP_WEIGHTS COUNT TAU COUNT_STEP "
        "COUNT_CAP MIN_THRESHOLD THRESHOLD_PERIOD THRESHOLD_IMAGES THRESHOLD_SCORES "
        "RELIABLE_FRACTION TEMPERATURE PROMOTE_SCORE PROMOTE_IOU PSEUDO_BOX_LOSSES TEACHER_MODE "
        "DINO_WEIGHTS LABELLER. RESTART_OPTIMIZER SELECT ONCE. TRACKER. COUNTING_LINE",
    }.items()
    for name in names.split()
)


@dataclass(frozen=True)
class Job:
    name: str
    cfg: CfgNode
    burn_in: "Job | None" = None

    @property
    def request(self) -> dict[str, Any]:
        return json.loads(json.dumps(flatten(self.cfg)))

    @property
    def finished(self) -> bool:
        """Raises if the folder holds a run that was asked for something else."""
        file = Path(self.cfg.OUTPUT_DIR) / DONE
        # A run that has saved nothing may start again with other settings.
        if not file.exists() or not RunFolder(file.parent).last_checkpoint():
            return False
        before = read_json(file)
        changed = {
            k for k, value in self.request.items() if before["settings"].get(k, value) != value
        }
        if fixed := sorted(changed - {*_FREE, "CLASS_DIST.BURN_IN_WEIGHTS"}):
            raise UserError(
                f"{file.parent} holds a run with another {', '.join(fixed)}. Give the method a new "
                "name, or move that folder away."
            )
        return before["finished"] and not changed & {"SOLVER.MAX_ITER", "DATASETS.TEST"}

    def note(self, finished: bool) -> None:
        content = {"format_version": FORMAT_VERSION, "finished": finished, "settings": self.request}
        write_text(Path(self.cfg.OUTPUT_DIR) / DONE, json.dumps(content, indent=1))


def sweep(
    study: str | Path,
    *,
    output: str | Path | None = None,
    overrides: Sequence[Any] = (),
    num_gpus: int = 1,
    dry_run: bool = False,
) -> dict[str, Any]:
    """Run what `study` still lacks, then compare its runs. A failure does not stop the rest."""
    plan = read_study(Path(study))
    folder = Path(os.path.abspath(output or plan.output))
    jobs = [_job(trial, folder, overrides) for trial in plan.trials]
    burn_ins = {job.burn_in.name: job.burn_in for job in jobs if job.burn_in and not job.finished}
    states = {job.name: "done" if job.finished else "to run" for job in [*burn_ins.values(), *jobs]}
    result: dict[str, Any] = {"output": str(folder), "runs": states}
    if dry_run:
        return result
    if plan.ratios:
        result["ratios"] = run_ratio_study(*plan.ratios, folder)
    failures = {}
    for job in jobs:
        for step in filter(None, (job.burn_in, job)):
            if states.get(step.name) == "to run" and not (
                job.burn_in and job.burn_in.name in failures
            ):
                try:
                    _run(step, num_gpus)
                    states[step.name] = "ran"
                except UserError as error:
                    logger.error("%s failed: %s", step.name, error)
                    failures[step.name] = error
    result |= _results(plan, folder, [job for job in jobs if states[job.name] != "to run"])
    if failures:
        causes = "".join(f"\n{name}: {error}" for name, error in failures.items())
        raise UserError(f"Runs failed. The others are in {folder}, and are not run again.{causes}")
    return result


def _job(trial: Trial, folder: Path, overrides: Sequence[Any]) -> Job:
    def config(file: Path, settings: dict[str, Any]) -> CfgNode:
        stated = [word for pair in settings.items() for word in pair]
        return resolved(load_config(file, [*stated, *overrides, "SEED", trial.seed]))

    cfg, name = config(trial.config, trial.settings), f"{trial.name}/seed_{trial.seed}"
    cfg.OUTPUT_DIR = str(folder / name)
    burn_in = _burn_in(config(*trial.burn_in) if trial.burn_in else cfg, folder)
    if burn_in:
        cfg.CLASS_DIST.BURN_IN_WEIGHTS = str(Path(burn_in.cfg.OUTPUT_DIR) / BURN_IN)
    return Job(name, cfg, burn_in)


def _burn_in(cfg: CfgNode, folder: Path) -> Job | None:
    """The burn-in of `cfg` as a run of its own, named by all that it depends on."""
    length = cfg.SEMISUPNET.BURN_UP_STEP
    # One cosine over both phases makes the burn-in's rate follow the run's length.
    cosine = cfg.SOLVER.LR_SCHEDULER_NAME == "WarmupCosineLR"
    whole = cosine and not cfg.CLASS_DIST.RESTART_OPTIMIZER
    if whole or cfg.CLASS_DIST.BURN_IN_WEIGHTS or not 0 < length < cfg.SOLVER.MAX_ITER:
        return None
    cfg, defaults = cfg.clone(), flatten(load_config())
    merge(cfg, {key: value for key, value in defaults.items() if key.startswith(_AFTER_BURN_IN)})
    cfg.SOLVER.MAX_ITER, cfg.CLASS_DIST.REPORT = length, False
    on_target = cfg.CLASS_DIST.TARGET_LABELS == "only"
    cfg.CLASS_DIST.TARGET_LABELS = "only" if on_target else "none"
    if not cfg.CLASS_DIST.ADD.COUNT:  # Added labels come from the target, and avoid what is scored.
        cfg.DATASETS.TEST = cfg.DATASETS.VAL = ()
        cfg.DATASETS.TRAIN_UNLABEL = cfg.DATASETS.TRAIN_UNLABEL if on_target else ()
    # Only what departs from the defaults, so that a new setting in a later release renames nothing.
    own = {k: v for k, v in flatten(cfg).items() if k not in _FREE and v != defaults[k]}
    name = f"burn_in/{hashlib.sha256(json.dumps(own, sort_keys=True).encode()).hexdigest()[:12]}"
    cfg.OUTPUT_DIR = str(folder / name)
    return Job(name, cfg)


def _train(cfg: CfgNode) -> int:
    train(cfg, resume=True)
    return 0


def _run(job: Job, processes: int) -> None:
    logger.info("\n=== %s", job.name)
    cuda = job.cfg.MODEL.DEVICE.startswith("cuda")
    job.note(finished=False)
    work = partial(_train, job.cfg)
    status = launch(
        work if processes == 1 else partial(exit_status, work), cuda=cuda, per_machine=processes
    )
    if status - 128 in (signal.SIGINT, signal.SIGTERM):
        raise Interrupted(status - 128, "The same command continues the sweep.")
    if status:
        raise UserError(f"its processes ended with status {status}, after the message above.")
    job.note(finished=True)


def _results(plan: Study, folder: Path, jobs: list[Job]) -> dict[str, Any]:
    result: dict[str, Any] = {}
    groups, scored = defaultdict(list), []
    for job in jobs:
        run = RunRecord.read(job.cfg.OUTPUT_DIR)
        groups[job.name.rpartition("/")[0]].append(run)
        scored += [job] if run.scored_at else []
    if jobs and (ranking := rank(groups, by=jobs[0].cfg.CLASS_DIST.SELECT)):
        result["ranking"] = ranking
    if scored:
        named = any(job.name.startswith(f"{plan.baseline}/") for job in scored)
        result["comparison"] = compare(
            [job.cfg.OUTPUT_DIR for job in scored],
            baseline=plan.baseline if named else None,
            output=[folder / f"comparison{suffix}" for suffix in FORMATS],
        )
        if plan.figure:
            runs, result["figure"] = [j.cfg.OUTPUT_DIR for j in scored], f"{folder}/label_curve.png"
            class_dist.label_curve(runs, output=result["figure"])
    return result
