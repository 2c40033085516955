"""Class ratios, and a study of them, as text for people."""

from statistics import fmean
from typing import Any

from tabulate import tabulate

from class_dist.data.dataset import printable
from class_dist.ratios.estimators import COVERAGE
from class_dist.report.tables import class_table


def ratios(result: dict[str, Any]) -> str:
    columns = {"source": result["source"], "predicted": result["predicted"]}
    notes = []
    if intervals := result["intervals"]:
        for side, title in enumerate(("low", "high")):
            columns[title] = {name: bounds[side] for name, bounds in intervals.items()}
        notes.append(f"Low to high is a {COVERAGE:.0%} interval.")
    if "true" in result:
        columns["true"] = result["true"]
        errors = (f"{name} {kl:.3f}" for name, kl in result["kl"].items() if name != "predicted")
        notes.append(f"KL from the true ratio: {', '.join(errors)}")
    return "\n".join([class_table(columns), "", *notes]).rstrip()


def ratio_study(result: dict[str, Any]) -> str:
    errors = {name: pair["kl"] for name, pair in result["pairs"].items()}
    # A source with one class has no estimator's ratio.
    names = list(dict.fromkeys(name for kl in errors.values() for name in kl))
    errors["(mean)"] = {n: fmean(kl[n] for kl in errors.values() if n in kl) for n in names}
    rows = [[printable(pair), *map(kl.get, names)] for pair, kl in errors.items()]
    table = tabulate(rows, ["pair", *names], floatfmt=".4f", disable_numparse=[0])
    return f"KL from the true ratio:\n{table}\n\nFigure: {result['figure']}"
