"""MOTA, HOTA and IDF1 as TrackEval computes them, and the counts' nMAE."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment
from trackers.eval import box, clear, hota, identity

from class_dist.data.clips import Clip
from class_dist.data.dataset import Dataset, class_indices
from class_dist.errors import UserError
from class_dist.video.counting import Line, Tally
from class_dist.video.linking import link
from class_dist.video.rows import BOX, CLASS, FRAME, ID, Rows, joined, split
from class_dist.video.settings import Tracker
from class_dist.video.truth import DISTRACTOR, KIND, OBJECT, Truth, on_frames, read_truths

MAX_TRACKS = 6000  # True and found, in one clip: the metrics' memory grows with their square.
_LEAST_OVERLAP = 0.5 - np.finfo(float).eps
_LIBRARY = {
    "MOTA": (clear.compute_clear_metrics, clear.aggregate_clear_metrics),
    "HOTA": (hota.compute_hota_metrics, hota.aggregate_hota_metrics),
    "IDF1": (identity.compute_identity_metrics, identity.aggregate_identity_metrics),
}


class TooManyTracks(UserError):
    pass


class _Outcome(NamedTuple):
    """Of one clip."""

    parts: dict[str, dict[str, Any]]  # By metric, as the library gives them.
    tallies: tuple[Tally, Tally] | None  # True and found. None without the frames' size.


@dataclass(frozen=True)
class Scorer:
    truths: Sequence[Truth]
    classes: Sequence[str]
    line: Line = Line()

    @classmethod
    def of_dataset(
        cls, dataset: Dataset, line: Line, rename: Mapping[str, str] | None = None
    ) -> "Scorer":
        """For the frames that `dataset` has, in the order of its `by_clip()`."""
        clips = [
            (clip, [r["frame"] for r in records], (records[0]["width"], records[0]["height"]))
            for clip, records in dataset.by_clip()
        ]
        return cls(*read_truths(clips, rename), line)

    @classmethod
    def of_clips(cls, clips: Sequence[Clip], line: Line) -> "Scorer":
        return cls(*read_truths([(clip, clip.numbers(), clip.size()) for clip in clips]), line)

    def score(self, tracks: Iterable[Rows], classes: Sequence[str] = ()) -> dict[str, Any]:
        """The pooled metrics in percent, and under `clips` each clip's.

        Args:
            tracks: those of each of `truths`.
            classes: the tracks' class names. Those that the truth has too are scored, each
                against its own. Without names, any track may match any object.
        """
        shared = self._shared(classes)
        outcomes = [
            self._outcome(truth, *_in_common(truth.rows, on_frames(rows, truth.frames), shared))
            for truth, rows in zip(self.truths, tracks, strict=True)
        ]
        clips = {
            truth.clip.name: {name: 100 * part[name] for name, part in outcome.parts.items()}
            | _counted([outcome])
            for truth, outcome in zip(self.truths, outcomes, strict=True)
        }
        pooled = {
            name: 100 * pool([outcome.parts[name] for outcome in outcomes])[name]
            for name, (_, pool) in _LIBRARY.items()
        }
        if not any(outcome.parts["MOTA"][n] for outcome in outcomes for n in ("CLR_TP", "CLR_FN")):
            pooled["MOTA"] = 0.0  # As for one clip without objects, where there is no rate to give.
        return pooled | _counted(outcomes) | {"clips": clips}

    def link_and_score(
        self, detections: Iterable[Rows], classes: Sequence[str], tracker: Tracker
    ) -> dict[str, Any]:
        clips = zip(detections, self.truths, strict=True)
        tracks = (joined(link(split(rows, truth.frames), tracker)) for rows, truth in clips)
        return self.score(tracks, classes)

    def _shared(self, classes: Sequence[str]) -> list[int]:
        """The truth's index for each of `classes`, or none if classes play no part."""
        # One class on each side is the same one: most files of tracks cannot state its name.
        if not classes or not self.classes or len(classes) == len(self.classes) == 1:
            return []
        if max(shared := class_indices(classes, self.classes)) < 0:
            raise UserError(f"The tracks are of {list(classes)}, but the truth of {self.classes}.")
        return shared

    def _outcome(self, truth: Truth, true: Rows, found: Rows) -> _Outcome:
        if (tracks := sum(len(np.unique(rows[:, ID])) for rows in (true, found))) > MAX_TRACKS:
            raise TooManyTracks(
                f"{truth.clip.name} has {tracks:,} true and found tracks, past the limit of "
                f"{MAX_TRACKS:,}. Score it in parts, with ::span=."
            )
        tallies = truth.size and (Tally(self.line, truth.size), Tally(self.line, truth.size))
        # A frame without rows changes none of the metrics.
        frames = np.union1d(true[:, FRAME], found[:, FRAME]).astype(int).tolist()
        true_ids, found_ids, overlaps = [], [], []
        for (_, a), (_, b) in zip(split(true, frames), split(found, frames), strict=True):
            a, b, overlap = _scored(a, b)
            true_ids.append(a[:, ID].astype(np.int64))
            found_ids.append(b[:, ID].astype(np.int64))
            overlaps.append(overlap)
            for tally, rows in zip(tallies or (), (a, b), strict=False):
                tally.add(rows)
        parts = {name: f(true_ids, found_ids, overlaps) for name, (f, _) in _LIBRARY.items()}
        return _Outcome(parts, tallies)


def _in_common(true: Rows, found: Rows, shared: list[int]) -> tuple[Rows, Rows]:
    true, found = true.copy(), found.copy()
    if shared:
        found[:, CLASS] = np.array(shared)[found[:, CLASS].astype(int)]
        true[~np.isin(true[:, CLASS], shared), CLASS] = -1
    else:
        found[:, CLASS], true[:, CLASS] = 0, true[:, CLASS].clip(max=0)
    return true, found[found[:, CLASS] >= 0]


def _scored(true: Rows, found: Rows) -> tuple[Rows, Rows, np.ndarray]:
    """A frame's objects, its tracks less those on a distractor, and their overlaps.

    As in TrackEval, every true row competes for the tracks, and only a distractor excuses one: a
    track on a pedestrian whose confidence is 0 is a false positive.
    """
    overlap = box.box_iou(true[:, BOX], found[:, BOX])
    overlap[(true[:, [CLASS]] != found[:, CLASS]) & (true[:, [CLASS]] >= 0)] = 0
    kept = np.ones(len(found), dtype=bool)
    if (distracts := true[:, KIND] == DISTRACTOR).any():
        gain = np.where(overlap >= _LEAST_OVERLAP, overlap, 0)
        rows, columns = linear_sum_assignment(-gain)
        kept[columns[distracts[rows] & (gain[rows, columns] > 0)]] = False
    objects = (true[:, KIND] == OBJECT) & (true[:, CLASS] >= 0)
    return true[objects], found[kept], overlap[objects][:, kept]


def _counted(outcomes: Sequence[_Outcome]) -> dict[str, Any]:
    """Errors are summed by clip, class and direction. A true count of 0 divides as 1."""
    true_counts: Counter[str] = Counter()
    counts: Counter[str] = Counter()
    errors = 0
    for outcome in outcomes:
        if outcome.tallies is None:
            return {"nMAE": None, "true_counts": None, "counts": None}
        true, found = (tally.counts() for tally in outcome.tallies)
        errors += (true - found).total() + (found - true).total()
        true_counts.update(outcome.tallies[0].totals())
        counts.update(outcome.tallies[1].totals())
    error = 100 * errors / max(1, true_counts.total())
    return {"nMAE": error, "true_counts": dict(true_counts), "counts": dict(counts)}
