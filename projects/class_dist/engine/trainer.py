"""The one trainer: burn-in on the source, then Mean Teacher self-training."""

import logging
from collections import Counter
from collections.abc import Generator
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from detectron2.config import CfgNode
from detectron2.engine import HookBase, TrainerBase
from detectron2.evaluation import DatasetEvaluator
from detectron2.modeling import build_model
from detectron2.utils import comm
from torch.nn.parallel import DistributedDataParallel

from class_dist.data.dataset import Dataset, Record
from class_dist.data.loaders import View, training_batches
from class_dist.data.views import Views
from class_dist.engine import hooks, solver
from class_dist.engine.anchors import report_blind_spots
from class_dist.engine.checkpoints import (
    STUDENT,
    TEACHER,
    Checkpoint,
    read_checkpoint,
    weights_under,
)
from class_dist.engine.resume import check_resume
from class_dist.engine.run_data import RunData, class_ratios_for, for_supervision, load_run_data
from class_dist.engine.run_folder import BURN_IN, FINAL, RunFolder
from class_dist.engine.scoring import score_models
from class_dist.engine.teacher import Teacher
from class_dist.engine.weights import load_weights, start_weights
from class_dist.errors import UserError
from class_dist.evaluation.evaluator import AP50Evaluator
from class_dist.files import write_text
from class_dist.modeling.rcnn import ClassDistRCNN
from class_dist.pseudo_labels.thresholds import Thresholds
from class_dist.ratios.stage import ClassRatios
from class_dist.report.tables import class_table
from class_dist.seeds import derive_seed
from class_dist.settings import check_batches, resolved

logger = logging.getLogger(__name__)

Stream = Generator[list[Record], None, None]


class ClassDistTrainer(TrainerBase):
    """Used like Detectron2's DefaultTrainer: construct, `resume_or_load`, then `train`.

    Attributes:
        model: the student.
        teacher: None during burn-in.
        done: the number of iterations that the weights have had.
    """

    def __init__(self, cfg: CfgNode, data: RunData | None = None) -> None:
        super().__init__()
        self.cfg = cfg = resolved(cfg)
        check_batches(cfg)
        self.data = data or load_run_data(cfg)
        cfg.CLASS_DIST.CLASSES = tuple(self.data.classes)
        cfg.MODEL.ROI_HEADS.NUM_CLASSES = len(self.data.classes)
        if cfg.SEED < 0:
            cfg.SEED = comm.shared_random_seed()
            logger.info("SEED is %d. Give it again to resume.", cfg.SEED)
        cfg.freeze()

        self.folder = RunFolder(cfg.OUTPUT_DIR)
        self.burn_in, self.max_iter = cfg.SEMISUPNET.BURN_UP_STEP, cfg.SOLVER.MAX_ITER
        self.source_objects_per_image = float(self.data.source.counts().sum(axis=1).mean())
        self.done = 0
        self.teacher: Teacher | None = None
        self.ratios: ClassRatios | None = None
        self.thresholds: Thresholds | None = None
        self.results: dict[str, float] = {}
        self._lock: Any = None
        self._loaded = False
        self._streams: dict[str, Stream] = {}

        torch.manual_seed(cfg.SEED)
        self.model = self.build_model(cfg)
        report_blind_spots(cfg, self.model, self.data.source)
        self.optimizer = self.build_optimizer(cfg, self.model)
        self.stops = hooks.Stops()
        self.register_hooks(self.build_hooks())

    @classmethod
    def build_model(cls, cfg: CfgNode) -> ClassDistRCNN:
        cfg = resolved(cfg)
        if cfg.MODEL.WEIGHTS or cfg.CLASS_DIST.BURN_IN_WEIGHTS:
            cfg.CLASS_DIST.BACKBONE_WEIGHTS = ""  # They would be replaced: spare the download.
        return build_model(cfg)

    @classmethod
    def build_optimizer(cls, cfg: CfgNode, model: torch.nn.Module) -> torch.optim.Optimizer:
        return solver.build_optimizer(cfg, model)

    @classmethod
    def build_evaluator(cls, cfg: CfgNode, dataset: Dataset, results: Path) -> DatasetEvaluator:
        return AP50Evaluator(dataset, results_file=results)

    def build_hooks(self) -> list[HookBase]:
        progress = hooks.Progress()
        # The checkpoint comes before the evaluation, so that no failure there loses training.
        after_step = [progress, hooks.Checkpoints(), hooks.Evaluations(progress)]
        return [self.stops, hooks.ThresholdUpdates(), *after_step]

    @property
    def phase(self) -> str:
        if self.iter < self.burn_in:
            return "burn-in"
        return "self-training" if self.cfg.CLASS_DIST.TARGET_LABELS == "pseudo" else "training"

    # Starting and stopping

    def resume_or_load(self, resume: bool = True) -> None:
        """Continue the run in OUTPUT_DIR if `resume` and there is one; else start a new one."""
        if comm.is_main_process():
            self._lock = self.folder.lock()
        last = self.folder.last_checkpoint() if resume else None
        if last:
            self._resume(last)
        else:
            if not resume:
                self.folder.refuse_overwrite()
            self.done = start_weights(self.cfg, self.model)
        if self.cfg.CLASS_DIST.TARGET_LABELS == "pseudo" and not self.ratios:
            ratios = class_ratios_for(self.cfg, self.data) if comm.is_main_process() else None
            self.ratios = comm.all_gather(ratios)[0]
        comm.synchronize()
        if comm.is_main_process():
            self._open_folder()
        self._loaded = True

    def _resume(self, path: Path) -> None:
        checkpoint = read_checkpoint(path)
        check_resume(self.cfg, self.data.fingerprint, checkpoint, path)
        load_weights(self.model, weights_under(checkpoint, STUDENT), path)
        if teacher_weights := weights_under(checkpoint, TEACHER):
            self.teacher = Teacher(self.model)
            load_weights(self.teacher.model, teacher_weights, path)
        # Only the running averages: the rates and decays are the config's.
        self.optimizer.load_state_dict(self.optimizer.state_dict() | checkpoint["optimizer"])
        self.ratios = checkpoint["ratios"] and ClassRatios(**checkpoint["ratios"])
        self.thresholds = checkpoint["thresholds"] and Thresholds(**checkpoint["thresholds"])
        self.done = checkpoint["iteration"] + 1
        logger.info("Resuming from %s, after %d iterations.", path, self.done)

    def _open_folder(self) -> None:
        self.folder.write_config(self.cfg.dump())
        self.folder.rewind_metrics(self.done)
        if self.ratios:
            write_text(self.folder.path / "class_ratios.json", self.ratios.to_json())
            columns = {"source": self.ratios.source, "target": self.ratios.predicted}
            logger.info("Class ratios (%s):\n%s", self.ratios.estimator, class_table(columns))
        if self.mark:
            logger.warning("This run is marked %s: it uses the target's labels.", self.mark)

    @property
    def mark(self) -> str:
        """ "supervised" or "oracle" if target labels steer this run, else empty."""
        if self.cfg.CLASS_DIST.TARGET_LABELS == "supervised":
            return "supervised"
        return "oracle" if self.ratios and self.ratios.oracle else ""

    @property
    def models(self) -> dict[str, ClassDistRCNN]:
        """The student, and the teacher once it has followed it for a step."""
        trained = self.teacher and self.done > self.burn_in
        return ({"teacher": self.teacher.model} if self.teacher and trained else {}) | {
            "student": self.model
        }

    def state_dict(self) -> Checkpoint:
        weights = {}
        for role, model in self.models.items():
            weights.update(model.state_dict(prefix=TEACHER if role == "teacher" else STUDENT))
        return {
            "model": weights,
            "classes": self.data.classes,
            "iteration": self.done - 1,
            "optimizer": {"state": self.optimizer.state_dict()["state"]},
            "ratios": self.ratios and asdict(self.ratios),
            "thresholds": self.thresholds and asdict(self.thresholds),
            "config": self.cfg.dump(),
            "data": self.data.fingerprint,
            "mark": self.mark,
        }

    def save(self) -> None:
        if comm.is_main_process():
            ends = {self.burn_in: BURN_IN, self.max_iter: FINAL}
            names = [BURN_IN] if self.done == self.burn_in == self.max_iter else []
            for name in [*names, ends.get(self.done, f"model_{self.done - 1:07d}.pth")]:
                self.folder.save(name, self.state_dict(), self.cfg.CLASS_DIST.KEEP_CHECKPOINTS)

    def score(self) -> dict[str, float]:
        folder = self.folder.path / "inference" / ("latest" if self.teacher else "burn_in")
        scored, guard = self.data.scored, self.stops.guard
        metrics = score_models(self.cfg, self.models, scored, self.build_evaluator, folder, guard)
        return metrics | ({self.mark: 1.0} if self.mark and metrics else {})

    def train(self) -> dict[str, float]:
        """Train to SOLVER.MAX_ITER, and return the last evaluation."""
        if not self._loaded:
            self.resume_or_load(resume=False)
        self._parallel: Any = self.model.train()
        if comm.get_world_size() > 1:
            self._parallel = DistributedDataParallel(self.model, broadcast_buffers=False)
        try:
            super().train(self.done, self.max_iter)
        finally:
            self._close_streams()
            if self._lock:
                self._lock.release()
        return self.results

    # One iteration

    def before_step(self) -> None:
        if self.iter == self.burn_in:
            logger.info("Burn-in is over: the teacher starts as a copy of the student.")
            self.optimizer.zero_grad()
            self.optimizer.state.clear()
            self.teacher = Teacher(self.model)
            self._close_streams()
        super().before_step()

    def run_step(self) -> None:
        torch.manual_seed(derive_seed(self.cfg.SEED, "step", self.iter, comm.get_rank()))
        self.optimizer.zero_grad()
        target = self._next_batch("target") if self._learns_target() else []
        if not target:
            self._streams.pop("target", None)  # It must reopen at the iteration that needs it.
        try:
            losses = self._learn(self._next_batch("source"), last=not target)
            if target:
                losses |= self._learn(target, last=True, on_target=True)
        except FloatingPointError as error:  # The RPN checks its own outputs.
            raise self._diverged("the proposals are not finite") from error
        self._update_student(losses)
        if self.teacher:
            self.teacher.follow(self.cfg.SEMISUPNET.EMA_KEEP_RATE)
        self.done = self.iter + 1

    def _learns_target(self) -> bool:
        if not self.teacher or not self.data.target:
            return False
        return self.data.target.labelled or bool(self.thresholds and self.thresholds.active)

    def _learn(self, batch: list[Record], last: bool, on_target: bool = False) -> dict[str, Any]:
        """Add the gradient of one batch's losses. Processes exchange them on the `last` pass."""
        per_pass = self.cfg.CLASS_DIST.IMS_PER_PASS or (
            1 if self.model.device.type == "cpu" else len(batch)
        )
        weight = self.cfg.SEMISUPNET.UNSUP_LOSS_WEIGHT if on_target else 1.0
        suffix = ("_pseudo" if self.ratios else "_target") if on_target else ""
        totals: Counter[str] = Counter()
        for start in range(0, len(batch), per_pass):
            part, consult = batch[start : start + per_pass], None
            if on_target and self.teacher and self.thresholds:
                part, consult = self.teacher.label(part, self.thresholds)
            share = len(part) / len(batch)
            exchange = self._parallel is self.model or (last and start + per_pass >= len(batch))
            with nullcontext() if exchange else self._parallel.no_sync():
                losses = self._parallel(part, consult)
                (sum(losses.values()) * weight * share).backward()
            totals.update({name + suffix: loss.detach() * share for name, loss in losses.items()})
            totals.update({f"total{suffix}": sum(losses.values()).detach() * weight * share})
        return dict(totals)

    def _update_student(self, losses: dict[str, Any]) -> None:
        shares = comm.all_gather(torch.stack(list(losses.values())).cpu())
        means = dict(zip(losses, torch.stack(shares).mean(dim=0).tolist(), strict=True))
        if broken := [k for k, v in means.items() if k.startswith("loss") and not abs(v) < 1e30]:
            raise self._diverged(f"{', '.join(broken)} is not finite")
        total = sum(means.pop(name) for name in list(means) if name.startswith("total"))
        self.storage.put_scalars(total_loss=total, **means)

        phase_start = self.burn_in if self.teacher else 0
        factor = solver.rate_factor(self.cfg.SOLVER, self.iter, phase_start)
        for group in self.optimizer.param_groups:
            group["lr"] = group.setdefault("initial_lr", group["lr"]) * factor
        self.storage.put_scalar("lr", self.cfg.SOLVER.BASE_LR * factor, smoothing_hint=False)
        self.optimizer.step()
        learnt = [p.detach() for p in self.model.parameters() if p.requires_grad]
        if not torch.stack(torch._foreach_norm(learnt)).isfinite().all():
            raise self._diverged("the weights are not finite")

    def _diverged(self, symptom: str) -> UserError:
        also = " or SEMISUPNET.UNSUP_LOSS_WEIGHT" if self._learns_target() else ""
        return UserError(
            f"Training diverged in {self.phase}, at iteration {self.iter}: {symptom}. Most likely "
            f"SOLVER.BASE_LR{also} is too high for this batch size. Neither the teacher nor a "
            "checkpoint took this step: lower the value, and continue with --resume."
        )

    def _next_batch(self, side: str) -> list[Record]:
        if side not in self._streams:
            self._streams[side] = self._open_stream(side)
        return next(self._streams[side])

    def _open_stream(self, side: str) -> Stream:
        cfg, views = self.cfg, Views.from_config(self.cfg)
        dataset = self.data.target if side == "target" else self.data.source
        assert dataset is not None
        view: View = views.weak_and_strong
        if dataset.labelled:
            dataset = for_supervision(cfg, dataset)
            view = views.strong if self.teacher else views.weak
        return training_batches(
            dataset.records,
            view,
            batch_size=cfg.SOLVER[f"IMG_PER_BATCH_{'UNLABEL' if side == 'target' else 'LABEL'}"],
            steps=range(self.iter, self.max_iter),
            seed=derive_seed(cfg.SEED, side),
            workers=cfg.DATALOADER.NUM_WORKERS,
        )

    def _close_streams(self) -> None:
        while self._streams:
            self._streams.popitem()[1].close()
