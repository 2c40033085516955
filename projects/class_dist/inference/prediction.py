"""`predict`: a detector's boxes on images, a dataset or a video."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from class_dist.data.dataset import Dataset, class_indices
from class_dist.data.loading import load_dataset
from class_dist.errors import UserError
from class_dist.evaluation.average_precision import Detections
from class_dist.evaluation.results import refuse_to_replace, write_results
from class_dist.files import require_empty
from class_dist.inference.detector import Detector
from class_dist.inference.labelled import relative_names, write_labelled_dataset
from class_dist.report.drawing import detection_marks, draw, save_grid

logger = logging.getLogger(__name__)

Data = str | Path
_SURE = 0.5


def predict(
    run: Data,
    images: Data,
    *,
    output: Data | None = None,
    draw_to: Data | None = None,
    dataset_to: Data | None = None,
    min_score: float | None = None,
    fast: bool = False,
    config_file: Data | None = None,
    overrides: Sequence[Any] = (),
) -> dict[str, Any]:
    """Detect in `images`, and write what is asked for. Returns counts and the paths written.

    Args:
        output: a file for the COCO result list.
        draw_to: a new folder for the images with their boxes.
        dataset_to: a new folder for a COCO dataset of the images, with model-made labels.
        min_score: by default 0.5, except that the result list has every detection, as AP needs.
        fast: as for `Detector`.
    """
    if not (output or draw_to or dataset_to):
        raise UserError("Say where the detections go: --output, --draw or --dataset.")
    if min_score is not None and not 0 <= min_score <= 1:
        raise UserError(f"--min-score is {min_score}; scores lie between 0 and 1.")
    for folder in [Path(place) for place in (draw_to, dataset_to) if place]:
        require_empty(folder)
    if output:
        refuse_to_replace(Path(output))
    detector = Detector(run, config_file, overrides, fast)
    dataset = _on_classes(load_dataset(images, "test"), detector)
    files = [record["file_name"] for record in dataset.records]
    found = list(tqdm(detector.detect(files), "Detecting", len(files), leave=False, disable=None))

    cut = _SURE if min_score is None else min_score
    sure = dict(zip(files, (detections.over(cut) for detections in found), strict=True))
    if output:
        pairs = zip(dataset.records, found, strict=True)
        by_id = {record["image_id"]: each.over(min_score or 0) for record, each in pairs}
        write_results(Path(output), dataset, by_id, named=not dataset.labelled)
    if dataset_to:
        origin = f"Model-labelled by class-dist: {detector.weights}, at scores from {cut}."
        write_labelled_dataset(Path(dataset_to), dataset, sure, origin, detector.mark)
    if draw_to:
        _draw_all(Path(draw_to), relative_names(files), sure, detector.classes)
    labels = np.concatenate([detections.classes for detections in sure.values()])
    counts = np.bincount(labels, minlength=len(detector.classes)).tolist()
    written = {"output": output, "drawn": draw_to, "dataset": dataset_to}
    return {
        "weights": detector.weights,
        "images": len(files),
        "min_score": cut,
        "boxes": dict(zip(detector.classes, counts, strict=True)),
    } | {key: str(path) for key, path in written.items() if path}


def _on_classes(dataset: Dataset, detector: Detector) -> Dataset:
    dataset.log()
    dataset = dataset.renamed(dict(detector.cfg.CLASS_DIST.RENAME)).with_classes(detector.classes)
    if not dataset.labelled:
        return replace(dataset, categories=dict(enumerate(detector.classes, 1)))
    places = class_indices(detector.classes, list(dataset.categories.values()))
    if absent := [name for name, place in zip(detector.classes, places, strict=True) if place < 0]:
        logger.warning("%s has no id, so a result list has no rows, for: %s", dataset.name, absent)
    return dataset


def _draw_all(
    folder: Path, names: Mapping[str, str], found: Mapping[str, Detections], classes: list[str]
) -> None:
    for file, name in tqdm(names.items(), "Drawing", leave=False, disable=None):
        # Other types keep their suffix in the name, so that a.png and a.tif stay two files.
        name += "" if name.lower().endswith((".jpg", ".jpeg", ".png")) else ".jpg"
        save_grid(folder / name, [[draw(file, detection_marks(found[file], classes))]])
