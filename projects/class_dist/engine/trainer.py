"""The one trainer: burn-in on the source, then Mean Teacher self-training."""

import logging
from contextlib import ExitStack
from dataclasses import asdict
from functools import partial
from pathlib import Path
from time import perf_counter

import torch
from detectron2.config import CfgNode
from detectron2.engine import HookBase, TrainerBase
from detectron2.evaluation import DatasetEvaluator
from detectron2.modeling import build_model
from detectron2.utils import comm

from class_dist import adaptive_teacher
from class_dist.config import ADAPTING
from class_dist.data.dataset import Dataset
from class_dist.engine import hooks, solver
from class_dist.engine.anchors import report_blind_spots
from class_dist.engine.bank import Bank
from class_dist.engine.candidates import check_selection, is_candidate, score_without_labels
from class_dist.engine.checkpoints import (
    STUDENT,
    TEACHER,
    Checkpoint,
    read_checkpoint,
    weights_under,
    write_checkpoint,
)
from class_dist.engine.feeds import Feed
from class_dist.engine.lessons import source_lessons, target_lessons
from class_dist.engine.resume import check_resume, saved_settings
from class_dist.engine.run_data import RunData, class_ratios_for, load_run_data
from class_dist.engine.run_folder import BURN_IN, FINAL, RunFolder
from class_dist.engine.scoring import score_models
from class_dist.engine.student import Labeller, Student
from class_dist.engine.teacher import Teacher
from class_dist.engine.weights import load_weights, start_weights
from class_dist.errors import UserError
from class_dist.evaluation.evaluator import AP50Evaluator
from class_dist.files import write_text
from class_dist.modeling.rcnn import ClassDistRCNN
from class_dist.nested import flatten
from class_dist.pseudo_labels.thresholds import Thresholds
from class_dist.ratios.stage import ClassRatios
from class_dist.report.tables import class_table
from class_dist.seeds import derive_seed
from class_dist.settings import check_batches, resolved
from class_dist.video.wiring import video_hooks, with_tracking

logger = logging.getLogger(__name__)


class ClassDistTrainer(TrainerBase):
    """Used like Detectron2's DefaultTrainer: construct, `resume_or_load`, then `train`.

    Attributes:
        model: the student.
        teacher: None during burn-in.
        done: the number of iterations that the weights have had.
        seconds: the time that those took, in this process and before it, without scoring.
    """

    def __init__(self, cfg: CfgNode, data: RunData | None = None) -> None:
        super().__init__()
        self.cfg = cfg = resolved(cfg)
        check_batches(cfg)
        check_selection(cfg)
        adaptive_teacher.log_differences(flatten(cfg))
        self.data = data or load_run_data(cfg)
        cfg.CLASS_DIST.CLASSES = tuple(self.data.classes)
        cfg.MODEL.ROI_HEADS.NUM_CLASSES = len(self.data.classes)
        self._any_seed = cfg.SEED < 0
        if self._any_seed:
            cfg.SEED = int(comm.shared_random_seed())
        cfg.freeze()

        self.folder = RunFolder(cfg.OUTPUT_DIR)
        self.burn_in, self.max_iter = cfg.SEMISUPNET.BURN_UP_STEP, cfg.SOLVER.MAX_ITER
        self.source_objects_per_image = float(self.data.source.counts().sum(axis=1).mean())
        self.done, self.seconds = 0, 0.0
        self.teacher: Teacher | None = None
        self.ratios: ClassRatios | None = None
        self.thresholds: Thresholds | None = None
        self.results: dict[str, float] = {}
        self._lock = ExitStack()
        self._loaded = False
        source, target, sizes = self.data.source, self.data.target, cfg.SOLVER
        self._source = Feed(cfg, source, "source", sizes.IMG_PER_BATCH_LABEL)
        self._target = Feed(cfg, target, "target", sizes.IMG_PER_BATCH_UNLABEL) if target else None
        images = min(cfg.CLASS_DIST.THRESHOLD_IMAGES, len(target.records) if target else 0)
        self.bank = Bank(images, cfg.CLASS_DIST.MIN_THRESHOLD)

        torch.backends.cudnn.benchmark = cfg.CUDNN_BENCHMARK
        if cfg.MODEL.DEVICE.startswith("cuda") and cfg.CLASS_DIST.PRECISION != "fp32":
            torch.set_float32_matmul_precision("high")  # TF32, for the heads.
        torch.manual_seed(cfg.SEED)
        self.model = self.build_model(cfg)
        report_blind_spots(cfg, self.model, self.data.source)
        self.optimizer = self.build_optimizer(cfg, self.model)
        for group in self.optimizer.param_groups:
            group["initial_lr"] = group["lr"]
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
        return with_tracking(cfg, dataset, AP50Evaluator(dataset, results_file=results), results)

    def build_hooks(self) -> list[HookBase]:
        progress = hooks.Progress()
        by_labeller = self.cfg.CLASS_DIST.TARGET_LABELS == "labeller"
        labels = hooks.Labelling() if by_labeller else hooks.ThresholdUpdates()
        # The checkpoint comes before the evaluation, so that no failure there loses training.
        records = [
            hooks.Checkpoints(),
            hooks.Evaluations(progress),
            hooks.Selection(),
            hooks.Report(),
        ]
        return [self.stops, progress, labels, *video_hooks(self.cfg), *records]

    @property
    def phase(self) -> str:
        if self.iter < self.burn_in:
            return "burn-in"
        own_labels = self.cfg.CLASS_DIST.TARGET_LABELS in ADAPTING
        return "self-training" if own_labels else "training"

    # Starting and stopping

    def resume_or_load(self, resume: bool = True) -> None:
        """Continue the run in OUTPUT_DIR if `resume` and there is one; else start a new one."""
        with ExitStack() as locked:
            if comm.is_main_process():
                locked.callback(self.folder.lock().release)
            self._load(resume)
            self._lock = locked.pop_all()

    def _load(self, resume: bool) -> None:
        last = self.folder.last_checkpoint() if resume else None
        if last:
            self._resume(last)
        else:
            if not resume:
                self.folder.refuse_overwrite()
            if burn_in := start_weights(self.cfg, self.model):
                self.done, self.seconds = self.burn_in, burn_in.get("seconds", 0.0)
                same = weights_under(burn_in, STUDENT).keys() == self.model.state_dict().keys()
                if same and not self.cfg.CLASS_DIST.RESTART_OPTIMIZER:
                    self._load_optimizer(burn_in)
        own = self.cfg.CLASS_DIST
        by_ratio = own.TARGET_LABELS in ("pseudo", "labeller") and own.THRESHOLDS == "ratio"
        if by_ratio and not self.ratios:
            began = perf_counter()
            ratios = class_ratios_for(self.cfg, self.data) if comm.is_main_process() else None
            self.ratios = comm.all_gather(ratios)[0]
            self.seconds += perf_counter() - began
        comm.synchronize()
        if comm.is_main_process():
            self._open_folder()
        self._loaded = True

    def _resume(self, path: Path) -> None:
        checkpoint = read_checkpoint(path)
        if self._any_seed:
            self.cfg.merge_from_list(["SEED", saved_settings(checkpoint, path)["SEED"]])
        check_resume(self.cfg, self.data.fingerprint, checkpoint, path)
        load_weights(self.model, weights_under(checkpoint, STUDENT), path)
        if teacher_weights := weights_under(checkpoint, TEACHER):
            self.teacher = Teacher(self.model, self.cfg.CLASS_DIST.TEACHER_MODE)
            load_weights(self.teacher.model, teacher_weights, path)
        self._load_optimizer(checkpoint)
        if "bank" in checkpoint:
            self.bank.load_state_dict(checkpoint["bank"])
        self.ratios = checkpoint["ratios"] and ClassRatios(**checkpoint["ratios"])
        self.thresholds = checkpoint["thresholds"] and Thresholds(**checkpoint["thresholds"])
        self.done, self.seconds = checkpoint["iteration"] + 1, checkpoint.get("seconds", 0.0)
        logger.info("Resuming from %s, after %d iterations.", path, self.done)

    def _load_optimizer(self, checkpoint: Checkpoint) -> None:
        """Only the running averages: the rates and decays are the config's."""
        state = {"state": checkpoint["optimizer"]["state"]}
        self.optimizer.load_state_dict(self.optimizer.state_dict() | state)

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
        """If target labels steer this run, "supervised" or "oracle"; else empty."""
        if self.cfg.CLASS_DIST.TARGET_LABELS in ("supervised", "only") or self.data.supervised:
            return "supervised"
        true_ratio = self.ratios and self.ratios.oracle
        return "oracle" if true_ratio or self.cfg.CLASS_DIST.SELECT == "oracle" else ""

    @property
    def models(self) -> dict[str, ClassDistRCNN]:
        """The student, and the teacher once it has followed it for a step."""
        if self.teacher and self.done > self.burn_in:
            return {"teacher": self.teacher.model, "student": self.model}
        return {"student": self.model}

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
            "bank": self.bank.state_dict(),
            "seconds": self.seconds,
            "config": self.cfg.dump(),
            "data": self.data.fingerprint,
            "mark": self.mark,
        }

    def save(self) -> None:
        self.bank.pool()
        if comm.is_main_process():
            ends = {BURN_IN: self.burn_in, FINAL: self.max_iter}
            names = [name for name, end in ends.items() if end == self.done]
            for name in names or [f"model_{self.done - 1:07d}.pth"]:
                write_checkpoint(self.folder.path / name, self.state_dict())
                self.folder.advance(name, self.cfg.CLASS_DIST.KEEP_CHECKPOINTS)

    @property
    def at_candidate(self) -> bool:
        """Whether CLASS_DIST.SELECT considers the present weights."""
        return is_candidate(self.cfg, self.done)

    def score(self, student: bool = True) -> dict[str, float]:
        folder = self.folder.path / "inference" / ("latest" if self.teacher else "burn_in")
        cfg, guard, models = self.cfg, self.stops.guard, self.models
        role, detector = next(iter(models.items()))
        if cfg.SEMISUPNET.Trainer == "baseline":  # Adaptive Teacher scores its one model so.
            models = {"teacher": detector}
        elif not student:
            models = {role: detector}
        metrics = score_models(cfg, models, self.data.scored, self.build_evaluator, folder, guard)
        if self.at_candidate and self.data.target and not self.data.target.labelled:
            metrics |= score_without_labels(cfg, detector, self.data, guard)
        return metrics | ({self.mark: 1.0} if self.mark and metrics else {})

    def train(self) -> dict[str, float]:
        """Train to SOLVER.MAX_ITER, and return the last evaluation."""
        if not self._loaded:
            self.resume_or_load(resume=False)
        self._student = Student(self.model, self.optimizer, self.cfg.CLASS_DIST.IMS_PER_PASS)
        try:
            super().train(self.done, self.max_iter)
        finally:
            for feed in filter(None, (self._source, self._target)):
                feed.close()
            self._lock.close()
        return self.results

    # One iteration

    def teach(self, labelled: Dataset) -> None:
        """From here on, the target step learns these labels."""
        self._target = Feed(self.cfg, labelled, "target", self.cfg.SOLVER.IMG_PER_BATCH_UNLABEL)

    def before_step(self) -> None:
        if self.iter == self.burn_in:
            logger.info("Burn-in is over: the teacher starts as a copy of the student.")
            self.optimizer.zero_grad()
            if self.cfg.CLASS_DIST.RESTART_OPTIMIZER:
                self.optimizer.state.clear()
            self.teacher = Teacher(self.model, self.cfg.CLASS_DIST.TEACHER_MODE)
        super().before_step()

    def run_step(self) -> None:
        cfg, student, teacher = self.cfg, self._student, self.teacher
        torch.manual_seed(derive_seed(cfg.SEED, "step", self.iter, comm.get_rank()))
        restart = self.burn_in if cfg.CLASS_DIST.RESTART_OPTIMIZER else 0
        factor = solver.rate_factor(cfg.SOLVER, self.iter, restart)
        labelled = self._target is not None and self._target.labelled
        has_labels = self.thresholds.active if self.thresholds else labelled
        target = self._target if teacher and has_labels else None
        lessons = source_lessons(
            cfg,
            self._source.batch(self.iter),
            with_target=bool(target and self.thresholds),
            batch_norm=self.model.normalises_by_batch,
        )
        if target:
            lessons += target_lessons(cfg, target.batch(self.iter), self._labeller())
        try:
            student.learn(lessons)
            losses = student.update(factor)
        except FloatingPointError as error:
            also = " or SEMISUPNET.UNSUP_LOSS_WEIGHT" if target else ""
            raise UserError(
                f"Training diverged in {self.phase}, at iteration {self.iter}: {error} Most likely "
                f"SOLVER.BASE_LR{also} is too high for this batch size. Neither the teacher nor a "
                "checkpoint took this step: lower the value, and continue with --resume."
            ) from error
        self.done = self.iter + 1
        if teacher and (self.done - self.burn_in) % cfg.SEMISUPNET.TEACHER_UPDATE_ITER == 0:
            teacher.follow(cfg.SEMISUPNET.EMA_KEEP_RATE)
        self.storage.put_scalars(**losses)
        self.storage.put_scalar("lr", cfg.SOLVER.BASE_LR * factor, smoothing_hint=False)

    def _labeller(self) -> Labeller | None:
        if not self.teacher or not self.thresholds:
            return None
        note = partial(self.bank.add, self.iter)
        return partial(self.teacher.label, thresholds=self.thresholds, note=note)
