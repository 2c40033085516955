from dataclasses import replace
from itertools import count, islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from class_dist.errors import UserError
from class_dist.video.counting import Line, Tally
from class_dist.video.linking import link
from class_dist.video.rows import CLASS, FRAME, ID, joined, split, stack
from class_dist.video.settings import Tracker


def walker(frames, y=0, kind=0, score=0.9, speed=2):
    return [(f, -1, speed * f, y, speed * f + 30, y + 10, score, kind) for f in frames]


def tracks_of(rows, length=30, **settings):
    return joined(link(split(stack(rows), range(1, length + 1)), Tracker(**settings)))


def test_a_track_keeps_its_first_box_and_its_gap_is_filled_along_its_path():
    seen = [1, 2, 3, 4, 8, 9]
    expected = stack(walker(range(1, 10)))
    expected[:, ID] = 1
    assert tracks_of(walker(seen)) == pytest.approx(expected)
    assert tracks_of(walker(seen), fill=False)[:, FRAME].tolist() == seen


@pytest.mark.parametrize("gap, tracks", [(4, 1), (5, 2)])
def test_max_gap_counts_missed_frames(gap, tracks):
    rows = tracks_of(walker([1, 2, 3, 4 + gap, 5 + gap, 6 + gap]), max_gap=4)
    assert rows[:, ID].max() == tracks


def test_short_tracks_and_weak_detections_are_dropped_and_classes_stay_apart():
    rows = walker([1, 2], y=50) + walker(range(1, 9), y=80, score=0.4)
    rows += walker([1, 2, 3], kind=1) + walker([4, 5, 6], kind=0)
    found = tracks_of(rows)
    assert found[:, [FRAME, ID, CLASS]].tolist() == [[f, 1 + (f > 3), f <= 3] for f in range(1, 7)]


def test_an_endless_stream_is_read_only_a_fixed_way_ahead():
    frames = count(1)
    endless = ((frame, stack(walker([frame]))) for frame in frames)
    assert len(list(islice(link(endless, Tracker(min_hits=3, max_gap=4)), 100))) == 100
    assert next(frames) <= 100 + 3 * 5 + 1


sightings = st.lists(st.sets(st.integers(1, 25)), min_size=1, max_size=3)


@given(sightings, st.integers(0, 5), st.integers(1, 6))
def test_streaming_agrees_with_tidying_the_whole_clip(lanes, max_gap, min_hits):
    rows = [row for i, frames in enumerate(lanes) for row in walker(sorted(frames), y=20 * i)]
    every = tracks_of(rows, max_gap=max_gap, min_hits=1, fill=False)
    assert len(every) == len(rows)
    expected = []
    for id in np.unique(every[:, ID]):
        own = every[every[:, ID] == id]
        if len(own) >= min_hits:
            expected += [(f, own[0, 3]) for f in range(int(own[0, FRAME]), int(own[-1, FRAME]) + 1)]
    found = tracks_of(rows, max_gap=max_gap, min_hits=min_hits)
    assert sorted(map(tuple, found[:, [FRAME, 3]])) == sorted(expected)
    assert set(found[:, ID]) == set(range(1, int(found[:, ID].max(initial=0)) + 1))


@given(sightings, st.integers(0, 5))
def test_forgetting_finished_tracks_changes_no_count(lanes, max_gap):
    rows = [row for i, frames in enumerate(lanes) for row in walker(sorted(frames), y=20 * i)]
    tallies = [Tally(Line(), (80, 60), max_gap), Tally(Line(), (80, 60))]
    for _, found in split(tracks_of(rows, max_gap=max_gap, fill=False), range(1, 31)):
        for tally in tallies:
            tally.add(found)
    assert tallies[0].counts() == tallies[1].counts()


@pytest.mark.parametrize(
    "line, first, last, expected",
    [
        ("0.5", (0.4, 0.1), (0.5, 0.1), "right"),
        ("0.5", (0.5, 0.1), (0.4, 0.1), "left"),
        ("0.5", (0.5, 0.1), (0.9, 0.1), None),
        ("0.5", (0.48, 0.1), (0.52, 0.1), None),  # It has not come far enough.
        ("0.5", (0.48, 0.1), (0.52, 0.2), "right"),
        ("X = 0.8", (0.4, 0.1), (0.7, 0.1), None),
        ("y=0.3", (0.5, 0.6), (0.5, 0.1), "up"),
        ("1,1,0,0", (0.2, 0.6), (0.4, 0.1), "right"),
    ],
)
def test_crossings(line, first, last, expected):
    assert Line.parse(line).crossing(first, last) == expected
    assert Line.parse(str(Line.parse(line))) == Line.parse(line)


@pytest.mark.parametrize("line", ["320", "nan", "z=0.5", "0,5", "0,0,0,0", "", "y=0,0,1,1"])
def test_a_bad_line_is_refused(line):
    with pytest.raises(UserError, match="fractions of the frame"):
        Line.parse(line)


@pytest.mark.parametrize("change", [{"iou": 0}, {"max_gap": 2.5}, {"score": "a"}, {"min_hits": 0}])
def test_bad_settings_are_refused(change):
    with pytest.raises(UserError, match=next(iter(change))):
        replace(Tracker(), **change)
