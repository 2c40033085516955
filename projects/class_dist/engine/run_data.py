"""The datasets of a run, on one list of classes."""

import hashlib
import json
import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from detectron2.config import CfgNode

from class_dist.data.dataset import Dataset, class_indices, concatenate, distinct_classes
from class_dist.data.listing import Role
from class_dist.data.loading import load_dataset
from class_dist.data.supervision import choose_labelled
from class_dist.errors import UserError
from class_dist.ratios.embedding import Embedder
from class_dist.ratios.stage import ClassRatios, labelled_ratio, predict_ratios, read_ratios

logger = logging.getLogger(__name__)

_DETECTRON2_CLASSES = 80  # The default of MODEL.ROI_HEADS.NUM_CLASSES.


@dataclass(frozen=True)
class RunData:
    source: Dataset
    target: Dataset | None  # Without labels, unless the run is marked supervised.
    scored: dict[str, Dataset]  # By the prefix of their metrics.
    added: Dataset | None = None  # The part of `source` that is labelled target data.

    @property
    def classes(self) -> list[str]:
        return self.source.classes

    @property
    def supervised(self) -> bool:
        """Whether true labels of the target are in the source, or were in its labeller's."""
        return self.added is not None or self.source.supervised

    @cached_property
    def fingerprint(self) -> str:
        """Changes with the training images' names and labels, but not when their folder moves."""
        digest = hashlib.sha256()
        for record in self.source.records + (self.target.records if self.target else []):
            labels = [(b["bbox"], b["category_id"], b["iscrowd"]) for b in record["annotations"]]
            digest.update(json.dumps([os.path.basename(record["file_name"]), labels]).encode())
        return digest.hexdigest()


def load_run_data(cfg: CfgNode) -> RunData:
    if not cfg.DATASETS.TRAIN_LABEL:
        raise UserError("DATASETS.TRAIN_LABEL is empty: name the labelled source data.")
    source = _load(cfg, cfg.DATASETS.TRAIN_LABEL, "Source")
    source = source.with_classes(_choose_classes(cfg, source))
    logger.info("Classes, with their source boxes: %s", source.boxes_per_class())
    target, labels = None, cfg.CLASS_DIST.TARGET_LABELS
    if labels != "none":
        if not cfg.DATASETS.TRAIN_UNLABEL:
            raise UserError(
                "DATASETS.TRAIN_UNLABEL is empty: name the target images, or train on the source "
                "alone with CLASS_DIST.TARGET_LABELS none."
            )
        reads_labels = labels in ("supervised", "only")
        target = _load(cfg, cfg.DATASETS.TRAIN_UNLABEL, "Target", labels=reads_labels)
        target = target.with_classes(source.classes)
    if target and labels == "only":
        source, target = target, None
    scored = load_scored(cfg, source.classes)
    if added := _added(cfg, source.classes, scored):
        source = concatenate([source, added])
    data = RunData(source, target, scored, added)
    for trained_on in [source, target] if target and target.labelled else [source]:
        _report_overlap(trained_on, data.scored)
    return data


def _added(cfg: CfgNode, classes: Sequence[str], scored: dict[str, Dataset]) -> Dataset | None:
    add = cfg.CLASS_DIST.ADD
    if not add.COUNT:
        return None
    if not (names := add.FROM or cfg.DATASETS.TRAIN_UNLABEL):
        raise UserError("CLASS_DIST.ADD.FROM is empty: name the labelled target data.")
    pool = _load(cfg, names, "Target labels to add from")
    if len(_absent(classes, pool.classes)) == len(classes):
        raise UserError(
            f"{pool.name} has the classes {pool.classes}, and none of {list(classes)}. "
            "CLASS_DIST.RENAME matches classes that are named differently."
        )
    added = choose_labelled(pool, scored.values(), add.COUNT, add.UNIT, add.CLIP_FRAMES, cfg.SEED)
    logger.info("Added %d labelled %s: %d images.", add.COUNT, add.UNIT, len(added.records))
    return added.with_classes(classes)


def load_target_truth(cfg: CfgNode, classes: Sequence[str]) -> Dataset | None:
    """The target's labels, if it has any that can be read. They are for reports alone."""
    try:
        names = cfg.DATASETS.DIAGNOSE or cfg.DATASETS.TRAIN_UNLABEL
        return _load(cfg, names, "Target labels, for the report").with_classes(classes)
    except UserError as error:
        logger.info("The target's own labels are not at hand: %s", str(error).splitlines()[0])
        return None


def load_scored(cfg: CfgNode, classes: Sequence[str]) -> dict[str, Dataset]:
    """DATASETS.TEST and DATASETS.VAL, by the prefix of their metrics."""
    scored = {}
    roles: list[tuple[Role, str]] = [("test", ""), ("val", "val/")]
    for role, group in roles:
        names = cfg.DATASETS[role.upper()]
        for name in names:
            dataset = _load(cfg, [name], role.title(), role)
            present = [name for name, boxes in dataset.boxes_per_class().items() if boxes]
            unscored, unknown = _absent(classes, present), _absent(present, classes)
            if len(unscored) == len(classes):
                raise UserError(
                    f"{name} has no boxes of the detector's classes {list(classes)}; it has "
                    f"{present}. CLASS_DIST.RENAME matches classes that are named differently."
                )
            if unknown:
                logger.warning("%s: not detected, so not scored: %s", name, ", ".join(unknown))
            if unscored:
                logger.warning("%s: no boxes, so no AP, for: %s", name, ", ".join(unscored))
            scored[f"{group}{name}/" if len(names) > 1 else group] = dataset.with_classes(classes)
    return scored


def _load(
    cfg: CfgNode, names: Sequence[str], title: str, role: Role = "train", labels: bool = True
) -> Dataset:
    datasets = []
    for name in names:
        dataset = load_dataset(name, role, labels=labels)
        dataset.log(f"{title}:")
        if labels:
            dataset.require_labels()
        datasets.append(dataset.renamed(dict(cfg.CLASS_DIST.RENAME)))
    return concatenate(datasets)


def _absent(names: Sequence[str], among: Sequence[str]) -> list[str]:
    return [n for n, index in zip(names, class_indices(names, among), strict=True) if index < 0]


def _choose_classes(cfg: CfgNode, source: Dataset) -> list[str]:
    own = cfg.CLASS_DIST
    present = [name for name, boxes in source.boxes_per_class().items() if boxes]
    stated = cfg.MODEL.ROI_HEADS.NUM_CLASSES
    if stated == len(own.CLASSES or source.classes):  # A checkpoint may have every one of them.
        present = source.classes
    if missing := _absent(own.CLASSES, present):
        raise UserError(f"CLASS_DIST.CLASSES names {missing}, but the source has only {present}.")
    for name in _absent(own.DROP, source.classes):
        logger.warning("CLASS_DIST.DROP names %r, which the source lacks.", name)
    classes = _absent(distinct_classes(map(str, own.CLASSES)) or present, own.DROP)
    if stated not in (len(classes), _DETECTRON2_CLASSES):
        logger.warning(
            "MODEL.ROI_HEADS.NUM_CLASSES is %d, but the run takes the data's %d.",
            stated,
            len(classes),
        )
    if not classes:
        raise UserError(f"The source, {source.name}, has no boxes to learn from.")
    if left_out := _absent(source.classes, classes):
        logger.info("Source classes left out (not chosen, or no boxes): %s", ", ".join(left_out))
    return classes


def _report_overlap(trained_on: Dataset, scored: dict[str, Dataset]) -> None:
    files = {record["file_name"] for record in trained_on.records}
    for dataset in scored.values():
        if shared := sum(record["file_name"] in files for record in dataset.records):
            logger.warning(
                "%d images of %s are trained on with their labels, so its score is optimistic.",
                shared,
                dataset.name,
            )


def class_ratios_for(cfg: CfgNode, data: RunData) -> ClassRatios:
    """The ratio that CLASS_DIST.RATIO asks for."""
    own, source_ratio = cfg.CLASS_DIST, labelled_ratio(data.source)
    assert data.target is not None
    match own.RATIO.lower():
        case "predicted":
            embedder = Embedder(own.CLIP_WEIGHTS, cfg.MODEL.DEVICE, own.DINO_WEIGHTS)
            prompts = dict(own.PROMPTS)
            return predict_ratios(data.source, data.target, own.ESTIMATOR, prompts, embedder)
        case "source":
            return ClassRatios(source_ratio, source_ratio, "source")
        case "true":
            truth = _load(cfg, cfg.DATASETS.TRAIN_UNLABEL, "Target labels, for the true ratio")
            true_ratio = labelled_ratio(truth.with_classes(data.classes))
            return ClassRatios(source_ratio, true_ratio, "true")
    path = Path(own.RATIO).expanduser()
    if not path.exists():
        raise UserError(
            f"CLASS_DIST.RATIO is {own.RATIO!r}: not predicted, source, true or a file."
        )
    return read_ratios(path, data.source)
