"""The tracking and counting metrics as a Detectron2 evaluator."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

from detectron2.evaluation import DatasetEvaluator
from detectron2.utils import comm

from class_dist.data.dataset import Dataset, Record
from class_dist.data.loading import load_dataset
from class_dist.errors import UserError
from class_dist.evaluation.evaluator import as_detections
from class_dist.files import write_text
from class_dist.video.counting import Line
from class_dist.video.metrics import Scorer, TooManyTracks
from class_dist.video.rows import Rows, as_text, from_detections, in_sequence, joined
from class_dist.video.settings import METRICS, RECORD, STORED_SCORE, Tracker, write_record

logger = logging.getLogger(__name__)


class Collector(DatasetEvaluator):
    """Keeps a model's detections from `least_score` up, as rows by `image_id`."""

    def __init__(self, least_score: float) -> None:
        self._least_score = least_score
        self.reset()

    def reset(self) -> None:
        self._found: dict[object, Rows] = {}

    def process(self, inputs: list[Record], outputs: list[Record]) -> None:
        for sample, output in zip(inputs, outputs, strict=True):
            detections = as_detections(output["instances"])
            self._found[sample["image_id"]] = from_detections(0, detections, self._least_score)

    def gathered(self) -> dict[object, Rows]:
        """Those of every process."""
        return {
            image: rows for part in comm.all_gather(self._found) for image, rows in part.items()
        }


class TrackingEvaluator(Collector):
    """Links a model's detections into tracks, and scores those. Frames may come in any order.

    Args:
        dataset: labelled clips: a catalog name, a path, or a loaded dataset.
        classes: the names of the model's classes, if they are not the dataset's in its order.
        rename: new names for the truth's classes.
        folder: where to store the detections for `class-dist track`, if anywhere.
    """

    def __init__(
        self,
        dataset: str | Dataset,
        classes: Sequence[str] | None = None,
        tracker: Tracker | None = None,
        line: str = "x=0.5",
        rename: Mapping[str, str] | None = None,
        folder: Path | None = None,
    ) -> None:
        self.dataset = dataset if isinstance(dataset, Dataset) else load_dataset(dataset, "test")
        if not self.dataset.clips:
            raise UserError(f"{self.dataset.name} has no clips, so it has no tracks to score.")
        self.classes, self.folder = list(classes or self.dataset.classes), folder
        self.tracker = tracker or Tracker()
        self.scorer = Scorer.of_dataset(self.dataset, Line.parse(line), rename)
        super().__init__(STORED_SCORE)

    def evaluate(self) -> dict[str, dict[str, float]]:
        """{"track": {"MOTA": …, "HOTA": …, "IDF1": …, "nMAE": …}}, in every process."""
        detections = per_clip(self.dataset, self.gathered())
        if self.folder and comm.is_main_process():
            self._store(self.folder, detections)
        try:
            scores = self.scorer.link_and_score(detections, self.classes, self.tracker)
        except TooManyTracks as error:  # A young detector must not end its own training.
            logger.warning("No tracking metrics: %s", error)
            return {}
        shown = "  ".join(f"{name} {scores[name]:.1f}" for name in METRICS)
        logger.info("Tracks on %s: %s", self.dataset.name, shown)
        return {"track": {name: scores[name] for name in METRICS}}

    def _store(self, folder: Path, detections: Sequence[Rows]) -> None:
        for truth, rows in zip(self.scorer.truths, detections, strict=True):
            write_text(folder / f"{truth.clip.name}.txt", as_text(rows, len(self.classes) > 1))
        record = {"data": self.dataset.name, "classes": self.classes, "line": str(self.scorer.line)}
        write_record(folder / RECORD, record | {"tracker": asdict(self.tracker)})


def per_clip(dataset: Dataset, found: Mapping[object, Rows]) -> list[Rows]:
    """From rows by `image_id`, those of each of `dataset.by_clip()`."""
    return [joined(in_sequence(records, found)) for _, records in dataset.by_clip()]
