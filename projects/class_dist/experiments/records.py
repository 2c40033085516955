"""What a run folder says of its run, read without PyTorch. It may be Adaptive Teacher's."""

import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from class_dist import adaptive_teacher
from class_dist.engine.run_folder import RunFolder, results_stem
from class_dist.errors import UserError
from class_dist.evaluation.matches import Matches, read_matches
from class_dist.files import read_json, reading
from class_dist.nested import flatten

VOC = "VOC-style, ignoring crowd boxes"
_FLATTERY = 0.1


@dataclass(frozen=True)
class RunRecord:
    path: Path
    settings: dict[str, Any]  # config.yaml, by dotted key.
    rows: dict[int, dict[str, Any]]  # metrics.json, by the iterations done.

    @classmethod
    def read(cls, path: str | Path) -> "RunRecord":
        folder = RunFolder(Path(path).expanduser())
        config = folder.path / "config.yaml"
        if not config.is_file():
            raise UserError(f"{path} is not a run folder: it has no config.yaml.")
        with reading(config):
            settings = flatten(yaml.load(config.read_bytes(), yaml.CSafeLoader))
            settings["SOLVER.MAX_ITER"] = int(settings["SOLVER.MAX_ITER"])
        rows: dict[int, dict[str, Any]] = {}
        with reading(folder.metrics_file):
            for row in folder.metrics():
                numbers = {key: value for key, value in row.items() if math.isfinite(value)}
                rows.setdefault(row["iteration"] + 1, {}).update(numbers)
        return cls(folder.path, settings, dict(sorted(rows.items())))

    @property
    def ours(self) -> bool:
        return "CLASS_DIST.FORMAT_VERSION" in self.settings

    @property
    def classes(self) -> list[str]:
        return [str(name) for name in self.settings.get("CLASS_DIST.CLASSES", ())]

    @property
    def length(self) -> int:
        return self.settings["SOLVER.MAX_ITER"]

    @property
    def burn_in(self) -> int:
        baseline = self.settings.get("SEMISUPNET.Trainer") == "baseline"
        return 0 if baseline else min(self.settings.get("SEMISUPNET.BURN_UP_STEP", 0), self.length)

    @property
    def target_labels(self) -> str:
        adapts = adaptive_teacher.wrote(self.settings) and self.burn_in
        return self.settings.get("CLASS_DIST.TARGET_LABELS", "pseudo" if adapts else "none")

    @cached_property
    def ratios(self) -> dict[str, Any]:
        file = self.path / "class_ratios.json"
        return read_json(file) if file.is_file() else {}

    @property
    def mark(self) -> str:
        """If target labels steered the run, "supervised" or "oracle"."""
        marks = (m for m in ("supervised", "oracle") if self.series(m))
        return next(marks, "")

    def series(self, key: str) -> dict[int, float]:
        return {done: row[key] for done, row in self.rows.items() if key in row}

    @cached_property
    def prefix(self) -> str:
        """Of the metrics on the first test set. They have one if there are several sets."""
        names = self.settings.get("DATASETS.TEST") or []
        return f"{names[0]}/" if len(names) > 1 else ""

    def scores(self, done: int, prefix: str | None = None, task: str = "bbox") -> dict[str, float]:
        """`AP50` and each `AP50-<class>` of the student in burn-in, then of the teacher."""
        prefix = self.prefix if prefix is None else prefix
        row = self.rows.get(done, {})
        # Adaptive Teacher scores its teacher during burn-in too, when it is still random.
        student = done <= self.burn_in and f"{prefix}bbox_student/AP50" in row
        group = f"{prefix}{task}{'_student' * student}/"
        named = {key.removeprefix(group): v for key, v in row.items() if key.startswith(group)}
        return {key: v for key, v in named.items() if task != "bbox" or key.startswith("AP50")}

    @cached_property
    def scored_at(self) -> list[int]:
        return [done for done in self.rows if "AP50" in self.scores(done)]

    def candidates(self, rule: str) -> dict[int, float]:
        """By the iterations done, the score that a rule of CLASS_DIST.SELECT goes by."""
        if rule == "label_free":
            return self.series("select/label_free")
        names = self.settings.get("DATASETS.VAL") or []
        val = f"val/{names[0]}/" if len(names) > 1 else "val/"
        prefix = {"realistic": val, "oracle": self.prefix}[rule]
        scores = {done: self.scores(done, prefix) for done in self.rows if done >= self.burn_in}
        return {done: each["AP50"] for done, each in scores.items() if "AP50" in each}

    @property
    def noise(self) -> float:
        """A difference in the label-free score that is too small to go by."""
        return max(self.series("select/noise").values(), default=0)

    @property
    def flattery(self) -> float:
        """How far the label-free score may overrate burn-in, beside a labeller's student.

        The score cannot see an object that burn-in misses on both views.
        """
        at_burn_in = self.candidates("label_free").get(self.burn_in, 0)
        return _FLATTERY * at_burn_in if self.target_labels == "labeller" else 0

    def chosen_by(self, rule: str) -> int | None:
        """The iterations done at the checkpoint that `rule` takes: the latest of the best."""
        if rule == "last":
            return max(self.scored_at or self.rows, default=0)
        scores = self.candidates(rule)
        if rule == "label_free" and self.burn_in in scores:
            scores[self.burn_in] -= self.flattery
        least = max(scores.values(), default=0) - self.noise * (rule == "label_free")
        return max((done for done, score in scores.items() if score >= least), default=None)

    @cached_property
    def chosen(self) -> tuple[int, str]:
        """After how many iterations the run's detector is taken, and by which rule."""
        rule = self.settings.get("CLASS_DIST.SELECT", "last")
        done = self.chosen_by(rule)
        return (self.chosen_by("last") or 0, "last") if done is None else (done, rule)

    @property
    def ap_kind(self) -> str:
        if self.ours:
            return VOC
        if self.series(f"{self.prefix}bbox/APs") or self.series(f"{self.prefix}bbox/APm"):
            return "COCO's, at 101 recall points"
        eleven = any("voc_2007" in name for name in self.settings.get("DATASETS.TEST", ()))
        return "VOC 2007's, at 11 recall points" if eleven else "Detectron2's VOC evaluator's"

    @property
    def seconds(self) -> float | None:
        """Of training, with any burn-in that it shares."""
        if total := self.series("train_seconds"):
            return max(total.values())
        times = self.series("time")  # Each is the median of the iterations since the one before.
        return float(np.diff([0, *times]) @ list(times.values())) if times else None

    @cached_property
    def matches(self) -> Matches | None:
        (done, rule), stem = self.chosen, results_stem(self.prefix)
        place = f"{'latest' if rule == 'last' else 'selected'}/{stem}_teacher.npz"
        file = (
            self.path
            / "inference"
            / (place if done > self.burn_in else f"burn_in/{stem}_student.npz")
        )
        return read_matches(file) if file.is_file() else None
