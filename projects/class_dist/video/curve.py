"""`label-curve`: Kay et al.'s figure of error against the number of labelled target frames."""

import json
import logging
import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from class_dist.errors import UserError
from class_dist.experiments.comparison import method_of, place_of, run_folders
from class_dist.experiments.records import RunRecord
from class_dist.files import reading
from class_dist.video.figure import FIVE, Point, check_figure, error, write_figure
from class_dist.video.settings import ADDED, read_record
from class_dist.video.validation import MODES, Validator

logger = logging.getLogger(__name__)

_COUNT = "CLASS_DIST.ADD.COUNT"


def label_curve(runs: Sequence[str | Path], output: str | Path) -> dict[str, Any]:
    """Draw the figure. Returns its `points`, each a mean over seeds, and what adapting is `worth`.

    Args:
        runs: run folders, or folders that hold some.
    """
    check_figure(path := Path(output).expanduser())
    records = [record for record in map(RunRecord.read, run_folders(runs)) if _belongs(record)]
    if not records:
        raise UserError("None of these runs has a score on a test set (DATASETS.TEST).")
    if len({str(record.settings["DATASETS.TEST"]) for record in records}) > 1:
        raise UserError("These runs have different test sets, so they cannot share a figure.")
    validator, points = Validator(), []
    for name, group in tqdm(
        _groups(records), "Tuning trackers", delay=2, leave=False, disable=None
    ):
        for mode in MODES:
            scores = [validator.scores(record, mode) for record in group]
            points.append(
                {
                    "method": name,
                    "adapts": group[0].target_labels != "none",
                    "frames": round(np.mean([_labelled_frames(record) for record in group])),
                    "validation": mode,
                    "runs": len(group),
                }
                | {m: float(np.mean([s[m] for s in scores])) for m in FIVE if _all_have(scores, m)}
            )
    result = {"points": points, "worth": worth(points)}
    write_figure(path, points, result)
    return result | {"figure": str(path)}


def _all_have(scores: list[dict[str, float]], metric: str) -> bool:
    return all(metric in each for each in scores)


def _belongs(record: RunRecord) -> bool:
    if not (record.ours and record.scored_at and record.scored_at[-1] == record.length):
        logger.warning("%s has no test score from its end, so it is left out.", record.path)
        return False
    settings = record.settings
    if (
        record.target_labels in ("supervised", "only")
        or (record.ratios and settings["CLASS_DIST.RATIO"].lower() == "true")
        or (record.mark == "supervised" and not settings.get(_COUNT))
    ):
        logger.warning("%s had target labels that it did not count, so is left out.", record.path)
        return False
    return True


def _labelled_frames(record: RunRecord) -> int:
    if not record.settings.get(_COUNT):
        return 0
    with reading(record.path / ADDED):
        return int(read_record(record.path / ADDED)["frames"])


def _groups(records: list[RunRecord]) -> list[tuple[str, list[RunRecord]]]:
    """The seeds of each point, with the name of its method, which no other method has."""
    methods: dict[str, dict[int, list[RunRecord]]] = {}
    for record in records:
        key = json.dumps(method_of(record) | {_COUNT: 0}, sort_keys=True, default=str)
        methods.setdefault(key, {}).setdefault(record.settings.get(_COUNT, 0), []).append(record)
    groups, names = [], []
    for by_count in methods.values():
        names.append(re.sub(r"_COUNT=\d+", "", place_of(by_count[min(by_count)]).name))
        name = names[-1] + f" ({names.count(names[-1])})" * (names.count(names[-1]) > 1)
        groups += [(name, by_count[count]) for count in sorted(by_count)]
    return groups


def worth(points: Sequence[Point]) -> dict[str, dict[str, float | None]]:
    """For each method that adapts without labels: how many labelled frames do as well, by metric.

    Under realistic validation, along the first method that adds labels alone, and straight between
    its points. None if no number that was tried does.
    """
    realistic = [point for point in points if point["validation"] == "realistic"]
    plain = [point for point in realistic if not point["adapts"]]
    curve = [point for point in plain if point["method"] == plain[0]["method"]]
    if len(curve) < 2 or curve[0]["frames"]:
        return {}

    def frames(metric: str, reached: float) -> float | None:
        if error(curve[0], metric) <= reached:
            return 0
        for fewer, more in pairwise(curve):
            if (low := error(more, metric)) <= reached:
                ends = [low, error(fewer, metric)], [more["frames"], fewer["frames"]]
                return round(np.interp(reached, *ends))
        return None

    return {
        point["method"]: {
            m: frames(m, error(point, m)) for m in FIVE if _all_have([point, *curve], m)
        }
        for point in realistic
        if point["adapts"] and not point["frames"]
    }
