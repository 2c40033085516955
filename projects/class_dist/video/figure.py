"""Drawing error against labelled frames, a panel for each metric."""

import json
from collections.abc import Mapping, Sequence
from itertools import cycle
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from class_dist.errors import UserError
from class_dist.files import atomic_write, opening
from class_dist.report.plots import PALETTE, literal
from class_dist.video.settings import METRICS

FIVE = ("AP50", *METRICS)
Point = dict[str, Any]
_TITLE = "class-dist label-curve"  # In the file's metadata, where it marks the file as ours.
# Labels alone make a line. Self-training is marked with crosses, as in the paper.
_STYLES: dict[tuple[bool, str], dict[str, Any]] = {
    (False, "realistic"): {"marker": "o", "linestyle": "-"},
    (False, "oracle"): {"marker": "o", "linestyle": "--", "markerfacecolor": "white"},
    (True, "realistic"): {"marker": "X", "linestyle": "", "markersize": 9},
    (True, "oracle"): {"marker": "X", "linestyle": "", "markersize": 9, "markerfacecolor": "none"},
}


def error(point: Mapping[str, Any], metric: str) -> float:
    return point[metric] if metric == "nMAE" else 100 - point[metric]


def check_figure(path: Path) -> None:
    if path.suffix.lower() not in (".png", ".svg"):
        raise UserError(f"{path}: the figure is a .png or an .svg file.")
    if path.exists() and _TITLE.encode() not in opening(path):
        raise UserError(f"{path} exists, and is not an earlier figure. Choose another --output.")


def write_figure(path: Path, points: Sequence[Point], numbers: Mapping[str, Any]) -> None:
    """`numbers` go into the file's description, so that a figure keeps the values behind it."""
    metrics = [metric for metric in FIVE if any(metric in point for point in points)]
    colours = dict(zip(dict.fromkeys(p["method"] for p in points), cycle(PALETTE)))
    series: dict[tuple[str, str], list[Point]] = {}
    for point in points:
        series.setdefault((point["method"], point["validation"]), []).append(point)
    figure = Figure((max(7, 2.9 * len(metrics)), 4.2), layout="constrained")
    handles = {}
    for axes, metric in zip(
        figure.subplots(1, len(metrics), squeeze=False)[0], metrics, strict=True
    ):
        axes.set_title(metric if metric == "nMAE" else f"100 − {metric}", loc="left", fontsize=11)
        axes.spines[["top", "right"]].set_visible(False)
        axes.set_xlabel("labelled target frames")
        axes.grid(alpha=0.25)
        for (method, mode), members in series.items():
            known = [point for point in members if metric in point]
            x, y = [point["frames"] for point in known], [error(point, metric) for point in known]
            style = _STYLES[members[0]["adapts"], mode]
            handles[literal(f"{method}, {mode}")] = axes.plot(x, y, c=colours[method], **style)[0]
    figure.supylabel("error, %: lower is better", fontsize=10)
    columns = min(len(colours), 1 + len(metrics))
    figure.legend(
        handles.values(), handles, loc="outside lower center", ncols=columns, frameon=False
    )
    with atomic_write(path) as file:
        metadata = {"Title": _TITLE, "Description": json.dumps(numbers)}
        figure.savefig(file, format=path.suffix[1:].lower(), dpi=110, metadata=metadata)
