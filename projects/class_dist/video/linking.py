"""From a stream of detections to a stream of tracks, holding a fixed number of frames."""

from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np
from supervision import Detections
from trackers import SORTTracker

from class_dist.video.rows import BOX, CLASS, FRAME, ID, SCORE, Rows, Stream, stack
from class_dist.video.settings import Tracker


def link(detections: Stream, tracker: Tracker) -> Iterator[tuple[int, Rows]]:
    """SORT within each class, less the short tracks and with the gaps filled. Ids count from 1."""
    return tidy(associate(detections, tracker), tracker)


def associate(detections: Stream, tracker: Tracker) -> Iterator[tuple[int, Rows]]:
    """Every detection that reaches the score, with an id."""
    ids = count(1)
    per_class: dict[float, SORTTracker] = defaultdict(
        lambda: SORTTracker(
            lost_track_buffer=tracker.max_gap,
            frame_rate=30,  # At this rate the buffer counts frames.
            minimum_consecutive_frames=2,  # A lone detection does not linger to claim others.
            minimum_iou_threshold=tracker.iou,
        )
    )
    for frame, rows in detections:
        has_area = (rows[:, 2:4] < rows[:, 4:6]).all(axis=1)
        rows = rows[has_area & (rows[:, SCORE] >= tracker.score)]
        for kind in sorted(per_class.keys() | set(rows[:, CLASS])):
            sort, own = per_class[kind], rows[:, CLASS] == kind
            found = sort.update(Detections(rows[own, BOX])).tracker_id
            assert found is not None
            # The library would name a track at its second box, and lose the first. Each
            # detection without an id has just started one, at the end of its list.
            new = np.flatnonzero(found < 0)
            for index, track in zip(new[::-1], reversed(sort.tracks), strict=False):
                found[index] = track.tracker_id = next(ids)
            rows[own, ID] = found
        yield frame, rows


@dataclass
class _Track:
    last: np.ndarray
    hits: int = 0
    name: int = 0


def tidy(associated: Stream, tracker: Tracker) -> Iterator[tuple[int, Rows]]:
    """A frame is held until each track in it has either reached `min_hits` or ended."""
    delay, names = tracker.min_hits * (tracker.max_gap + 1), count(1)
    held: deque[tuple[int, list[np.ndarray]]] = deque()
    tracks: dict[float, _Track] = {}

    def release() -> tuple[int, Rows]:
        frame, rows = held.popleft()
        kept = []
        for row in rows:
            track = tracks[row[ID]]
            if track.hits >= tracker.min_hits:
                track.name = track.name or next(names)
                kept.append((frame, track.name, *row[2:]))
            if track.last is row:
                del tracks[row[ID]]
        return frame, stack(sorted(kept))

    for frame, rows in associated:
        listed = list(rows)
        for row in listed:
            track = tracks.setdefault(row[ID], _Track(row))
            before, track.last, track.hits = track.last, row, track.hits + 1
            for missed, others in reversed(held) if tracker.fill else ():
                if missed <= before[FRAME]:
                    break
                share = (missed - before[FRAME]) / (frame - before[FRAME])
                others.append(before + share * (row - before))
        held.append((frame, listed))
        if len(held) > delay:
            yield release()
    while held:
        yield release()
