"""The folder of a run. Only the main process writes to it."""

import json
import re
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from class_dist.errors import UserError
from class_dist.files import read_lines, reading, write_text

BURN_IN, FINAL = "model_burn_in.pth", "model_final.pth"
SELECTED = "model_selected.pth"
PICTURE, REPORT = "detections.png", "report.html"


def results_stem(prefix: str) -> str:
    """How the files of detections begin for the dataset whose metrics have `prefix`."""
    return re.sub(r"\W+", "_", prefix or "test").strip("_")[-100:]


def _set_aside(path: Path) -> None:
    spare = (path.with_suffix(f".{number}{path.suffix}") for number in count(1))
    path.rename(next(name for name in spare if not name.exists()))


class RunFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.metrics_file = self.path / "metrics.json"
        self._pointer = self.path / "last_checkpoint"

    def refuse_overwrite(self) -> None:
        """Raise if there is a run to lose. A start that failed before training leaves none."""
        has_metrics = self.metrics_file.is_file() and self.metrics_file.stat().st_size
        if has_metrics or self._pointer.exists() or any(self.path.glob("model_*.pth")):
            raise UserError(
                f"{self.path} already holds a run. Continue it with --resume, or choose another "
                "output folder."
            )

    def lock(self) -> FileLock:
        """Keep other runs out, until the lock is released or this process ends."""
        # The loader workers of a killed run hold it for up to five seconds more.
        lock = FileLock(self.path / ".lock", timeout=6)
        try:
            lock.acquire()
        except Timeout:
            raise UserError(f"Another run is using {self.path}.") from None
        except OSError as error:
            raise UserError(f"Cannot write to {self.path}: {error.strerror}.") from error
        return lock

    def _periodic(self) -> list[Path]:
        return sorted(p for p in self.path.glob("*") if re.fullmatch(r"model_\d{7,}\.pth", p.name))

    def last_checkpoint(self) -> Path | None:
        if self._pointer.exists():
            for _, name in read_lines(self._pointer):
                if (self.path / name).exists():
                    return self.path / name
        # The pointer is gone, or the run was killed just before its first one was written.
        saved = [path for path in (self.path / BURN_IN, self.path / FINAL) if path.exists()]
        return max(saved + self._periodic(), key=lambda p: p.stat().st_mtime_ns, default=None)

    def chosen_checkpoint(self) -> Path | None:
        """The one that evaluation, prediction and export all use."""
        return self.path / SELECTED if (self.path / SELECTED).exists() else self.last_checkpoint()

    def advance(self, name: str, keep: int) -> None:
        """Make the checkpoint `name`, which is whole, the last. Only then do older ones go."""
        write_text(self._pointer, name)
        for partial in self.path.glob(".model_*.partial"):  # From a save that was killed.
            partial.unlink()
        older = [path for path in self._periodic() if path.name != name]
        for path in older[::-1][keep - (name not in (BURN_IN, FINAL)) :]:
            path.unlink()

    def write_config(self, text: str) -> None:
        """Write config.yaml. One that says something else is kept, as config.N.yaml."""
        path = self.path / "config.yaml"
        if path.exists() and path.read_bytes() != text.encode():
            _set_aside(path)
        write_text(path, text)

    def metrics(self) -> list[dict[str, Any]]:
        if not self.metrics_file.exists():
            return []
        with reading(self.metrics_file):  # A kill can leave the last line cut short.
            return [json.loads(row) for _, row in read_lines(self.metrics_file) if row[-1] == "}"]

    def rewind_metrics(self, iterations: int) -> None:
        """Drop what was logged after the checkpoint, since those iterations will run again."""
        if not iterations and self.metrics_file.exists() and self.metrics_file.stat().st_size:
            _set_aside(self.metrics_file)  # With no checkpoint to go by, they may be another run's.
        kept = [row for row in self.metrics() if row["iteration"] < iterations]
        write_text(self.metrics_file, "".join(json.dumps(row) + "\n" for row in kept))
