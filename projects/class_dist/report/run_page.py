"""report.html, from what the run folder holds."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from class_dist.data.dataset import Dataset
from class_dist.data.images import UnreadableImage, read_image
from class_dist.engine.run_folder import PICTURE, REPORT
from class_dist.errors import UserError
from class_dist.experiments.records import RunRecord
from class_dist.files import write_text
from class_dist.pseudo_labels.snapshots import Snapshot, read_snapshots
from class_dist.ratios.stage import labelled_ratio
from class_dist.report import pages, plots
from class_dist.report.diagnosis import diagnosis, load_truth
from class_dist.report.drawing import draw, grid
from class_dist.report.outcome import outcome

_MOST_LINES, _SAMPLES = 12, 3


def write_report(run: str | Path, *, truth: str | Path | None = None) -> dict[str, str]:
    """Write the run's report.html. `truth` is the target with labels, to diagnose against."""
    record = RunRecord.read(run)
    if not record.ours:
        raise UserError(f"{run} is not a class-dist run. `class-dist compare` reads others.")
    snapshots = read_snapshots(record.path)
    labels = load_truth(record, [str(truth)] if truth else ()) if snapshots else None
    picture = record.path / PICTURE
    sections = [
        _section(
            "Class ratios and thresholds",
            "The ratio shares the pseudo-labels out among the classes, which sets thresholds.",
            _ratios_and_thresholds(record, snapshots, labels),
        ),
        _section("Losses and scores", "The grey line is the end of burn-in.", _training(record)),
        _section(
            "Pseudo-labels, early and late",
            "Boxes with a name are reliable labels. Thin ones are unreliable, and teach softly.",
            [_labelled_images(snapshots, record.classes)],
            wide=True,
        ),
        _section(
            "Detections before and after",
            "Those that score 0.5 or more.",
            [read_image(str(picture))] if picture.exists() else [],
            wide=True,
        ),
        _section(
            "Diagnosis with the target's labels",
            "These labels were read for this page, after training.",
            diagnosis(record, snapshots, labels) if labels else [],
        ),
    ]
    found, name = outcome(record), "/".join(record.path.resolve().parts[-2:])
    page = record.path / REPORT
    write_text(page, pages.render("run.html", name=name, outcome=found, sections=sections))
    return {"report": str(page), "outcome": found.headline}


def _section(
    title: str, caption: str, pictures: Sequence[Figure | Image.Image | None], wide: bool = False
) -> dict[str, Any]:
    shown = [pages.embedded(picture) for picture in pictures if picture]
    return {"title": title, "caption": caption, "pictures": shown, "wide": wide}


def _ratios_and_thresholds(
    run: RunRecord, snapshots: list[Snapshot], truth: Dataset | None
) -> list[Figure | None]:
    ratios = {"source": run.ratios.get("source", {})}
    if run.ratios and run.ratios["estimator"] not in ("source", "true"):
        ratios["predicted"] = run.ratios["predicted"]
    for last in snapshots[-1:]:
        kept = [found.over(last.keep[found.classes]).classes for found in last.detections.values()]
        counts = np.bincount(np.concatenate(kept), minlength=len(run.classes))
        ratios["pseudo-labels"] = dict(zip(run.classes, counts / (counts.sum() or 1), strict=True))
    ratios["true"] = labelled_ratio(truth) if truth else {}
    common = sorted(run.classes, key=lambda name: -ratios["source"].get(name, 0))[:_MOST_LINES]
    some = f", of the {_MOST_LINES} commonest" * (len(run.classes) > _MOST_LINES)
    thresholds = {name: run.series(f"pseudo/threshold/{name}") for name in common}
    count = {"pseudo-labels": run.series("pseudo/objects_per_image")}
    true = {"true": truth.counts().sum(axis=1).mean()} if truth else {}
    return [
        plots.bars("Class ratios", ratios),
        plots.course(f"Thresholds{some}", thresholds),
        plots.course("Objects per target image", count, levels=true),
    ]


def _training(run: RunRecord) -> list[Figure | None]:
    names = sorted({key for row in run.rows.values() for key in row if key.startswith("loss")})
    target = [name for name in names if name.endswith(("_pseudo", "_target", "_img_t"))]
    scores = {
        f"{role}, {data}": run.series(f"{prefix}bbox{suffix}/AP50")
        for data, prefix in (("test", run.prefix), ("source val", "val/"))
        for role, suffix in (("teacher", ""), ("student", "_student"))
    }
    return [
        plots.lines(title, curves, divide=run.burn_in)
        for title, curves in {
            "Source losses": {name: run.series(name) for name in names if name not in target},
            "Target losses": {name: run.series(name) for name in target},
            "mAP50": scores,
            "Label-free score": {"score": run.candidates("label_free")},
        }.items()
    ]


def _labelled_images(snapshots: list[Snapshot], classes: list[str]) -> Image.Image | None:
    """A row for the first snapshot and one for the last, on the same images if they share any."""
    shown, rows = snapshots[:1] + snapshots[1:][-1:], []
    for snapshot in shown:
        files = sorted(
            snapshot.detections, key=lambda f: (any(f not in s.detections for s in shown), f)
        )
        row = []
        for file in files[:_SAMPLES]:
            found = snapshot.detections[file]
            marks = [
                (
                    box,
                    index,
                    f"{classes[index]} {score:.2f}" * bool(score >= snapshot.reliable[index]),
                )
                for box, score, index in found.over(snapshot.keep[found.classes]).rows()
            ]
            with suppress(UnreadableImage):  # The data may have moved since the run.
                row.append(draw(file, marks, width=480, title=f"iteration {snapshot.iteration}"))
        rows += [row] if row else []
    return grid(rows) if rows else None
