"""Figures, on matplotlib's object interface, which needs no display."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from class_dist.data.dataset import printable
from class_dist.report.drawing import COLOURS

Curve = Mapping[Any, float]  # y by x.
PALETTE = [colour for colour in COLOURS if colour != "#f0e442"]  # Yellow is lost on white.


def literal(text: str) -> str:
    """Matplotlib would read text between dollar signs as a formula."""
    return printable(text).replace("$", r"\$")


def panel(title: str, x: str = "", height: float = 3.0) -> tuple[Figure, Axes]:
    figure = Figure((4.4, height + 0.4), layout="constrained")
    axes = figure.subplots()
    axes.set_title(literal(title), loc="left", fontsize=11)
    axes.set_xlabel(x)
    axes.set_prop_cycle(color=PALETTE * 4, linestyle=np.repeat(["-", "--", ":", "-."], 6))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    axes.set_axisbelow(True)
    return figure, axes


def _legend(figure: Figure, handles: Sequence[Any], names: Sequence[str]) -> None:
    # Given outright, because matplotlib hides a label that starts with an underscore.
    labels = [literal(name) for name in names]
    figure.legend(handles, labels, loc="outside lower center", ncols=2, frameon=False, fontsize=9)


def lines(
    title: str,
    curves: Mapping[str, Curve],
    x: str = "iteration",
    levels: Mapping[str, float] | None = None,
    divide: float | None = None,
) -> Figure | None:
    """With horizontal `levels`, and a vertical line at `divide`. None if there is no point."""
    curves = {name: curve for name, curve in curves.items() if curve}
    if not curves:
        return None
    figure, axes = panel(title, x)
    handles = [
        axes.plot([*curve], [*curve.values()], marker="o" if len(curve) < 15 else "", ms=4)[0]
        for curve in curves.values()
    ]
    for level, dashes in zip((levels or {}).values(), ("--", ":"), strict=False):
        handles.append(axes.axhline(level, color="grey", linestyle=dashes))
    if divide:
        axes.axvline(divide, color="lightgrey", zorder=0)
    _legend(figure, handles, [*curves, *(levels or {})])
    return figure


def bars(title: str, groups: Mapping[str, Mapping[str, float]], digits: int = 3) -> Figure | None:
    """For each name, a labelled bar from each of `groups`."""
    groups = {group: values for group, values in groups.items() if values}
    names = list(dict.fromkeys(name for values in groups.values() for name in values))
    if not names:
        return None
    figure, axes = panel(title, height=max(2.2, 0.7 + len(names) * (0.1 + 0.14 * len(groups))))
    width, handles = 0.85 / len(groups), []
    for place, values in enumerate(groups.values()):
        rows = np.arange(len(names)) + (place - (len(groups) - 1) / 2) * width
        handles.append(axes.barh(rows, [values.get(name, 0) for name in names], width))
        axes.bar_label(handles[-1], fmt=f"%.{digits}f", fontsize=8, padding=2)
    axes.set_yticks(range(len(names)), [literal(name) for name in names])
    axes.invert_yaxis()
    axes.margins(x=0.15)
    if len(groups) > 1:
        _legend(figure, handles, list(groups))
    return figure


def course(
    title: str, curves: Mapping[str, Curve], levels: Mapping[str, float] | None = None
) -> Figure | None:
    """Lines; or bars, for values that were set only once."""
    if any(len(curve) > 1 for curve in curves.values()):
        return lines(title, curves, levels=levels)
    values = {name: value for name, curve in curves.items() for value in curve.values()}
    return bars(title, {"": values and values | dict(levels or {})}, digits=2)


def against_time(rows: Sequence[Mapping[str, Any]]) -> Figure | None:
    curves = {_marked(row): {s / 60: score for s, score in row["curve"]} for row in rows}
    return lines("mAP50", curves, x="minutes of training")


def _marked(row: Mapping[str, Any]) -> str:
    return row["name"] + f" ({row['mark']})" * bool(row["mark"])


def differences(rows: Sequence[Mapping[str, Any]], baseline: str) -> Figure | None:
    rows = [row for row in rows if row["difference"] is not None]
    if not rows:
        return None
    title = f"mAP50 minus {baseline}'s"
    figure, axes = panel(title, "with its 95% interval", 1.2 + 0.3 * len(rows))
    for place, row in enumerate(rows):
        colour = "grey" if row["mark"] else COLOURS[-1]
        axes.plot(row["interval"] or [], [place] * len(row["interval"] or []), "-", color=colour)
        axes.plot(row["difference"], place, "o", color=colour)
    axes.axvline(0, color="black", linewidth=0.8)
    axes.set_yticks(range(len(rows)), [literal(_marked(row)) for row in rows])
    axes.set_ylim(len(rows) - 0.5, -0.5)
    return figure
