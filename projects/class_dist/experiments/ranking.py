"""Ranking settings without target labels, by the scores that choose a checkpoint."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

from class_dist.experiments.records import RunRecord

_RULES = ("label_free", "realistic")


def rank(groups: Mapping[str, Sequence[RunRecord]], by: str) -> list[dict[str, Any]]:
    """Each group's mean over seeds of its best score under each rule, best first `by` one."""
    rows = []
    for name, runs in groups.items():
        scores = {rule: [run.candidates(rule).values() for run in runs] for rule in _RULES}
        if best := {rule: fmean(map(max, s)) for rule, s in scores.items() if all(s)}:
            rows.append({"name": name} | best)
    by = by if by in _RULES else _RULES[0]
    return sorted(rows, key=lambda row: -row.get(by, -1))
