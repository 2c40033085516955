"""Labels for vanilla self-training: a detector's boxes at one score, refined by tracking or not."""

import logging
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from class_dist.data.dataset import Dataset, objects
from class_dist.errors import UserError
from class_dist.evaluation.average_precision import Detections, match
from class_dist.inference.labelled import write_labelled_dataset
from class_dist.video.linking import link
from class_dist.video.rows import BOX, CLASS, SCORE, Rows, in_sequence, stack
from class_dist.video.settings import Tracker

logger = logging.getLogger(__name__)

Labels = Mapping[Any, Rows]  # By `image_id`.


def require_clips(target: Dataset) -> None:
    if not all("clip" in record for record in target.records):
        raise UserError(
            f"{target.name} does not say which images follow which, so tracking cannot refine its "
            "labels. Give videos, or a folder of frames for each clip."
        )


def refined(target: Dataset, labels: Labels, tracker: Tracker) -> Labels:
    """The tracks' boxes: without the short tracks, and with the gaps in the others filled."""
    tracked, skipped = {}, False
    for _, records in target.by_clip():
        skipped |= records[-1]["frame"] - records[0]["frame"] >= 1.5 * len(records)
        frames = in_sequence(records, labels)
        for record, (_, rows) in zip(records, link(frames, tracker), strict=True):
            tracked[record["image_id"]] = rows
    if skipped:
        logger.warning(
            "%s skips frames, which makes objects harder to track. To use less of it, prefer "
            "clips= or span= to every= and limit=.",
            target.name,
        )
    return tracked


def versions(target: Dataset, found: Labels, tracker: Tracker, refine: bool) -> dict[str, Labels]:
    """The labels at `tracker.score` and, on request, refined. The last is the one to train on."""
    fixed = {image: rows[rows[:, SCORE] >= tracker.score] for image, rows in found.items()}
    return {"fixed score": fixed} | ({"refined": refined(target, fixed, tracker)} if refine else {})


def _detections(labels: Labels, image_id: Any) -> Detections:
    rows = labels.get(image_id, stack([]))
    return Detections(rows[:, BOX], rows[:, SCORE], rows[:, CLASS].astype(int))


def report(
    target: Dataset, labelled: Mapping[str, Labels], truth: Dataset | None
) -> dict[str, dict[str, float | None]]:
    return {name: _quality(target, labels, truth) for name, labels in labelled.items()}


def _quality(target: Dataset, labels: Labels, truth: Dataset | None) -> dict[str, float | None]:
    """Their number; and in percent, on the images that `truth` has, precision and recall.

    `truth` has the labels' classes. A label on an ignored box counts neither way.
    """
    number: dict[str, float | None] = {"boxes": sum(map(len, labels.values()))}
    if truth is None:
        return number
    known = {os.path.realpath(record["file_name"]): record for record in truth.records}
    outcomes, true_boxes = [], 0
    for image in target.records:
        if record := known.get(os.path.realpath(image["file_name"])):
            found = _detections(labels, image["image_id"])
            outcomes.append(match(found, record["annotations"]))
            true_boxes += len(objects(record))
    if not outcomes:
        raise UserError(f"{truth.name} labels none of the images in {target.name}.")
    right, wrong = (int((np.concatenate(outcomes) == value).sum()) for value in (1, 0))
    return number | {
        "precision": 100 * right / (right + wrong) if right + wrong else None,
        "recall": 100 * right / true_boxes if true_boxes else None,
    }


def store(
    folder: Path,
    target: Dataset,
    labelled: Mapping[str, Labels],
    labeller: str,
    mark: str,
    copy: bool,
) -> None:
    """Write the last of `labelled` as a COCO dataset, with copies of the images if `copy`."""
    name, labels = [*labelled.items()][-1]
    found = {r["file_name"]: _detections(labels, r["image_id"]) for r in target.records}
    origin = f"Model-labelled by class-dist ({name}): {labeller}."
    write_labelled_dataset(folder, target, found, origin, mark, copy)
