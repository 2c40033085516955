"""`label`: a run's detector labels the target once, and the labels become a dataset."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from tqdm import tqdm

from class_dist.data.loading import load_dataset
from class_dist.errors import UserError
from class_dist.files import require_empty
from class_dist.inference.detector import Detector
from class_dist.video import labels
from class_dist.video.rows import from_detections
from class_dist.video.settings import Tracker

Data = str | Path


def label_target(
    run: Data,
    target: Data,
    output: Data,
    *,
    score: float = 0.5,
    refine: bool = False,
    tracker: Data | None = None,
    truth: Data | None = None,
) -> dict[str, Any]:
    """Write a model-labelled COCO dataset to the folder `output`, and report on its `labels`.

    Args:
        refine: link the labels into tracks, and take the tracks' boxes.
        tracker: a file from `tune_tracker`, for `refine`. Its score gives way to `score`.
        truth: the target's own labels, which only the report reads.
    """
    if not 0 <= score <= 1:
        raise UserError(f"--score is {score}; scores lie between 0 and 1.")
    if tracker and not refine:
        raise UserError("--tracker has no use without --refine.")
    require_empty(folder := Path(output).expanduser())
    images = load_dataset(target, labels=False)
    images.log()
    if refine:
        labels.require_clips(images)
    detector = Detector(run)
    images = replace(images, classes=detector.classes)
    chosen = Tracker.from_config(detector.cfg).changed(tracker, {"score": score})
    known = load_dataset(truth).require_labels() if truth else None
    known = known and known.renamed(dict(detector.cfg.CLASS_DIST.RENAME))

    each = detector.detect(record["file_name"] for record in images.records)
    progress = tqdm(images.records, "Labelling", leave=False, disable=None)
    found = {
        record["image_id"]: from_detections(0, detections, score)
        for record, detections in zip(progress, each, strict=True)
    }
    versions = labels.versions(images, found, chosen, refine)
    labels.store(folder, images, versions, detector.weights, detector.mark, copy=True)
    report = labels.report(images, versions, known and known.with_classes(detector.classes))
    return {"images": len(images.records), "labels": report, "output": str(folder)}
