"""Where a clip's detections come from: a run's detector, or files."""

import logging
import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from PIL import Image

from class_dist.data.clips import Clip
from class_dist.data.dataset import class_indices
from class_dist.data.folders import list_files
from class_dist.data.loading import load_dataset
from class_dist.errors import UserError
from class_dist.evaluation.results import read_results
from class_dist.files import read_json, reading
from class_dist.video import stored
from class_dist.video.rows import CLASS, Rows, Stream, from_detections, in_sequence
from class_dist.video.settings import STORED_SCORE, Tracker

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Source:
    clips: Sequence[Clip]  # As the detections see them.
    detect: Callable[[Clip], Stream]
    classes: Sequence[str]  # Empty if they have no names.
    is_stored: bool
    tracker: Tracker  # The defaults that come with it.
    line: str

    def only(self, wanted: Sequence[str]) -> "Source":
        """With the classes in `wanted`, or all of them if it is empty."""
        if not wanted:
            return self
        if -1 in (indices := class_indices(wanted, self.classes)):
            raise UserError(f"The detections are of {list(self.classes)}; not all of {wanted}.")
        kept = sorted(set(indices))

        def detect(clip: Clip) -> Iterator[tuple[int, Rows]]:
            for frame, rows in self.detect(clip):
                matches = rows[:, [CLASS]] == kept
                rows[:, CLASS] = matches.argmax(axis=1)
                yield frame, rows[matches.any(axis=1)]

        return replace(self, detect=detect, classes=[self.classes[index] for index in kept])


def open_source(run: str | Path, clips: Sequence[Clip], data: str | Path) -> Source:
    """`run` is a run's folder, a checkpoint, or stored detections. `data` names the clips."""
    path = Path(run).expanduser().absolute()
    if not path.exists():
        raise UserError(f"{run} does not exist. Give a run, or stored detections.")
    files = list_files(path, deep=False) if path.is_dir() else [path]
    if any(file.suffix in (".pth", ".pkl") or file.name == "config.yaml" for file in files):
        return _from_run(path, clips)
    is_list = path.is_file() and path.suffix.lower() == ".json"
    return _from_result_list(path, clips, data) if is_list else from_files(path, clips)


def _from_run(run: Path, clips: Sequence[Clip]) -> Source:
    from class_dist.inference.detector import Detector  # Stored detections need no PyTorch.

    detector = Detector(run)
    cfg = detector.cfg
    if any("channels=3" in name.replace(" ", "") for name in cfg.DATASETS.TRAIN_LABEL):
        logger.info("The detector learnt from three-channel frames: grey clips are converted.")
        clips = [replace(clip, convert=True) for clip in clips]

    def detect(clip: Clip) -> Iterator[tuple[int, Rows]]:
        waiting: deque[int] = deque()  # The detector reads ahead, by a batch.

        def images() -> Iterator[Image.Image]:
            for number, image in clip.images():
                waiting.append(number)
                yield image

        for found in detector.detect(images()):
            frame = waiting.popleft()
            yield frame, from_detections(frame, found, STORED_SCORE)

    tracker, line = Tracker.from_config(cfg), cfg.CLASS_DIST.COUNTING_LINE
    return Source(clips, detect, detector.classes, False, tracker, line)


def _from_result_list(path: Path, clips: Sequence[Clip], data: str | Path) -> Source:
    """What `predict` wrote for the same data."""
    dataset = load_dataset(data, "test")
    with reading(path):
        if not dataset.labelled:  # Then the list's own rows say what its classes are.
            named = {r["category_id"]: r.get("category", r["category_id"]) for r in read_json(path)}
            categories = {id: str(named[id]) for id in sorted(named)}
            dataset = replace(dataset, categories=categories, classes=list(categories.values()))
    found = {id: from_detections(0, d, -math.inf) for id, d in read_results(path, dataset).items()}
    frames = {clip.key: records for clip, records in dataset.by_clip()}

    def detect(clip: Clip) -> Stream:
        return in_sequence(frames.get(clip.key, []), found)

    return Source(clips, detect, dataset.classes, True, Tracker(), "0.5")


def from_files(place: Path, clips: Sequence[Clip]) -> Source:
    """`<clip>.txt`, as `track` stores them, or MOTChallenge's `<clip>/det/det.txt`."""
    files = stored.files_for(clips, place, "detections")
    for clip in clips:
        inner = [Path(clip.name, "det/det.txt"), Path(clip.name, "det.txt")]
        inner += [Path("det/det.txt"), Path("det.txt")] * (len(clips) == 1)
        if file := files.get(clip.name) or next(
            filter(Path.is_file, map(place.joinpath, inner)), None
        ):
            files[clip.name] = file
        else:
            raise UserError(
                f"{place} is not a run, and has no detections for {clip.name}: they would be in "
                f"{clip.name}.txt or {clip.name}/det/det.txt."
            )
    classes, tracker, line = stored.notes_on(files[clips[0].name])
    return Source(
        clips, lambda c: stored.stream(files[c.name], c, classes), classes, True, tracker, line
    )
