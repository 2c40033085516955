"""Tuning the tracker to one metric, on detections that are computed once."""

import logging
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from class_dist.data.loading import load_clips
from class_dist.errors import UserError
from class_dist.video.counting import Line
from class_dist.video.linking import associate, tidy
from class_dist.video.metrics import Scorer, TooManyTracks
from class_dist.video.rows import SCORE, Rows, joined, split
from class_dist.video.settings import METRICS, Tracker, refuse_existing, write_record
from class_dist.video.sources import open_source

logger = logging.getLogger(__name__)

_VALUES: dict[str, Sequence[Any]] = {
    "score": (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95),
    "min_hits": (1, 3, 6, 12, 24),
    "max_gap": (1, 3, 10, 30),
    "iou": (0.01, 0.1, 0.3, 0.5),
    "fill": (True, False),
}


def tune(
    scorer: Scorer,
    detections: Sequence[Rows],
    classes: Sequence[str],
    metric: str,
    start: Tracker,
    fixed: Collection[str] = (),
) -> tuple[Tracker, dict[str, Any], dict[str, Any]]:
    """The best settings found, their scores, and those of `start`.

    Each setting that is not `fixed` takes its best value in turn, until none changes. HOTA breaks
    ties, of which counts have many.
    """

    @lru_cache(maxsize=1)  # SORT takes most of the time, and knows of neither length nor gaps.
    def associated(tracker: Tracker) -> list[list[tuple[int, Rows]]]:
        clips = zip(detections, scorer.truths, strict=True)
        return [list(associate(split(rows, truth.frames), tracker)) for rows, truth in clips]

    @cache
    def scores(tracker: Tracker) -> dict[str, Any]:
        clips = associated(replace(tracker, min_hits=1, fill=False))
        return scorer.score((joined(tidy(clip, tracker)) for clip in clips), classes)

    def merit(tracker: Tracker) -> tuple[float, float]:
        with suppress(TooManyTracks):
            found = scores(tracker)
            return -found[metric] if metric == "nMAE" else found[metric], found["HOTA"]
        return -np.inf, -np.inf

    values: dict[str, Sequence[Any]] = _VALUES | {"score": _score_values(detections)}
    best, before = start, None
    while best != before:
        before = best
        for name in (name for name in values if name not in fixed):
            best = max([best, *(replace(best, **{name: v}) for v in values[name])], key=merit)
    logger.info("Tuned to %s, in %d trials: %s.", metric, scores.cache_info().currsize, best)
    return best, scores(best), scores(start)


def _score_values(detections: Sequence[Rows]) -> Sequence[float]:
    """Deciles, for a detector whose scores are not probabilities."""
    scores = np.concatenate([rows[:, SCORE] for rows in detections])
    if ((scores >= 0) & (scores <= 1)).all():
        return _VALUES["score"]
    return np.quantile(scores, np.arange(10) / 10, method="lower").clip(-1e9, 1e9).tolist()


def tune_tracker(
    run: str | Path,
    clips: str | Path,
    output: str | Path,
    *,
    metric: str = "nMAE",
    line: str | None = None,
    classes: Sequence[str] = (),
    **settings: Any,
) -> dict[str, Any]:
    """Write the `tracker` that does best on labelled `clips`, and the scores `before` and `after`.

    Args:
        run: a run's folder or a checkpoint, or stored detections.
        settings: those of `Tracker` that are to stay as stated.
    """
    if (metric := {name.lower(): name for name in METRICS}.get(metric.lower(), "")) == "":
        raise UserError(f"The tracker can be tuned to {', '.join(METRICS)}.")
    refuse_existing(path := Path(output).expanduser())
    source = open_source(run, load_clips(clips, "val"), clips).only(classes)
    start = source.tracker.changed(None, settings)
    if frameless := [clip.name for clip in source.clips if clip.media is None]:
        raise UserError(f"{clips}: {frameless[0]} needs its frames, as images or one video.")
    scorer = Scorer.of_clips(source.clips, Line.parse(line or source.line))
    detections = [joined(source.detect(clip)) for clip in source.clips]
    best, after, before = tune(scorer, detections, source.classes, metric, start, settings)
    result = {"tracker": asdict(best), "metric": metric, "tuned_on": str(clips)}
    result |= {k: {m: v[m] for m in METRICS} for k, v in (("before", before), ("after", after))}
    write_record(path, result)
    return result
