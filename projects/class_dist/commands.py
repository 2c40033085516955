"""What `inspect`, `ratios` and `eval` compute. None of them needs a detector."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from class_dist.data.dataset import Dataset, class_indices
from class_dist.data.listing import Role
from class_dist.data.loading import load_dataset
from class_dist.errors import UserError
from class_dist.evaluation.average_precision import score_detections
from class_dist.evaluation.results import read_results
from class_dist.files import write_text
from class_dist.ratios.embedding import CLIP_WEIGHTS, DINO_WEIGHTS, Embedder
from class_dist.ratios.estimators import DEFAULT_ESTIMATOR
from class_dist.ratios.stage import predict_ratios
from class_dist.report.drawing import draw, save_grid

Data = str | Path


def inspect_dataset(data: Data, draw_to: Data | None = None, samples: int = 12) -> dict[str, Any]:
    """Counts, sizes and problems. With `draw_to`, also writes `samples` images with their boxes."""
    dataset = load_dataset(data)
    sizes, _ = dataset.object_sizes()
    boxes = [box for record in dataset.records for box in record["annotations"]]
    summary = {
        "format": dataset.format,
        "other_formats": list(dataset.other_formats),
        "split": dataset.split,
        "labelled": dataset.labelled,
        "images": len(dataset.records),
        "images_without_boxes": sum(not record["annotations"] for record in dataset.records),
        "classes": dataset.classes,
        "boxes": {name: count for name, count in dataset.boxes_per_class().items() if count},
        "ignored": len(boxes) - len(sizes),
        "sizes": {
            f"{thing} {side}": _spread(values[:, column])
            for thing, values in (("image", dataset.image_sizes()), ("box", sizes))
            for column, side in enumerate(("width", "height"))
            if len(values)
        },
        "problems": dataset.problems,
    }
    if draw_to:
        summary["drawn"] = _draw_samples(dataset, Path(draw_to), samples)
    return summary


def _spread(values: np.ndarray) -> dict[str, float]:
    points = np.percentile(values, [0, 5, 50, 95, 100]).round(1).tolist()
    return dict(zip(("min", "5%", "median", "95%", "max"), points, strict=True))


def _draw_samples(dataset: Dataset, folder: Path, samples: int) -> list[str]:
    records = [record for record in dataset.records if record["annotations"]] or dataset.records
    if any(Path(r["file_name"]).parent == folder.absolute() for r in dataset.records):
        raise UserError(f"{folder} holds the dataset's images. Draw into another folder.")
    files = []
    for index, record in enumerate(records[:: max(1, len(records) // max(samples, 1))][:samples]):
        marks = []
        for box in record["annotations"]:
            name = dataset.classes[box["category_id"]]
            style = (-1, f"{name} (ignored)") if box["iscrowd"] else (box["category_id"], name)
            marks.append((box["bbox"], *style))
        files.append(folder / f"sample_{index + 1}_{Path(record['file_name']).stem[:50]}.jpg")
        save_grid(files[-1], [[draw(record["file_name"], marks)]])
    return [str(file) for file in files]


def _load(data: Data, role: Role = "train", labels: bool = True, verify: bool = True) -> Dataset:
    dataset = load_dataset(data, role, labels=labels, verify=verify)
    dataset.log()
    return dataset.require_labels() if labels else dataset


def class_ratios(
    source: Data,
    target: Data,
    *,
    estimator: str = DEFAULT_ESTIMATOR,
    truth: Data | None = None,
    classes: Sequence[str] = (),
    prompts: Mapping[str, str] | None = None,
    clip_weights: str = CLIP_WEIGHTS,
    dino_weights: str = DINO_WEIGHTS,
    output: Data | None = None,
) -> dict[str, Any]:
    """The `source` and `predicted` ratios. Labels in `truth` add the `true` one, and `kl`."""
    labelled, unlabelled = _load(source), _load(target, labels=False)
    true_labels = _load(truth, verify=False) if truth else None
    if classes:
        if -1 in class_indices(classes, labelled.classes):
            raise UserError(f"{source} has the classes {labelled.classes}; not all of {classes}.")
        labelled = labelled.with_classes(classes)
    embedder = Embedder(clip_weights, dino_weights=dino_weights)
    ratios = predict_ratios(labelled, unlabelled, estimator, prompts, embedder)
    if output:
        write_text(Path(output), ratios.to_json())
    return asdict(ratios) | (ratios.against(true_labels) if true_labels else {})


def evaluate_results(data: Data, results: Data) -> dict[str, float]:
    """`AP50` and each `AP50-<class>`, in percent, of a COCO result list."""
    dataset = _load(data, "test", verify=False)
    scores = score_detections(dataset, read_results(Path(results), dataset))
    if not scores:
        raise UserError(f"{data} has no boxes to score against.")
    return scores
