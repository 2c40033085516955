"""A finished run's five metrics under realistic and under oracle validation.

Each picks the checkpoint by AP50 and the tracker by nMAE, from the detections that the run stored:
realistic on the source's validation set, oracle on the test set itself.
"""

from pathlib import Path

from class_dist.data.listing import Role
from class_dist.data.loading import load_dataset
from class_dist.engine.run_folder import results_stem
from class_dist.experiments.records import RunRecord
from class_dist.files import reading
from class_dist.video import stored
from class_dist.video.counting import Line
from class_dist.video.metrics import Scorer
from class_dist.video.rows import Rows, read_rows
from class_dist.video.settings import METRICS, RECORD, detections_folder, read_record
from class_dist.video.tuning import tune

MODES = ("realistic", "oracle")


class Validator:
    """Reads each set's truth once, for all the runs that it is asked about."""

    def __init__(self) -> None:
        self._scorers: dict[str, Scorer] = {}

    def scores(self, run: RunRecord, mode: str) -> dict[str, float]:
        """On the test set. AP50 alone, if that has no clips."""
        names = run.settings.get("DATASETS.VAL") or []
        val = f"val/{names[0]}/" if len(names) > 1 else "val/"
        judge = run.prefix if mode == "oracle" else val
        done = run.chosen_by(mode) or run.scored_at[-1]  # The last, with no validation set.
        scores = {"AP50": run.scores(done)["AP50"]}
        if (test := _folder(run, done, run.prefix)) is None:
            return scores
        classes, tracker, _ = stored.notes_on(test / RECORD)
        # Without validation clips, a user has only the run's own tracker.
        if tuning_set := _folder(run, done, judge):
            role: Role = "test" if mode == "oracle" else "val"
            tracker = tune(*self._read(run, tuning_set, role), classes, "nMAE", tracker)[0]
        scorer, detections = self._read(run, test, "test")
        found = scorer.link_and_score(detections, classes, tracker)
        return scores | {name: found[name] for name in METRICS}

    def _read(self, run: RunRecord, folder: Path, role: Role) -> tuple[Scorer, list[Rows]]:
        with reading(folder / RECORD):
            record = read_record(folder / RECORD)
            data, line = record["data"], Line.parse(record["line"])
        rename = dict(run.settings["CLASS_DIST.RENAME"])
        if (key := repr((data, role, line, rename))) not in self._scorers:
            self._scorers[key] = Scorer.of_dataset(load_dataset(data, role), line, rename)
        scorer = self._scorers[key]
        return scorer, [read_rows(folder / f"{truth.clip.name}.txt") for truth in scorer.truths]


def _folder(run: RunRecord, done: int, prefix: str) -> Path | None:
    role = "student" if done <= run.burn_in else "teacher"
    folder = detections_folder(run.path, done - 1) / f"{results_stem(prefix)}_{role}"
    return folder if (folder / RECORD).is_file() else None
