"""`track` on stored detections, `eval-tracks` and `tune-tracker`."""

import csv
import json
import shutil

import pytest

from class_dist.data.loading import load_clips
from class_dist.errors import UserError
from class_dist.video import metrics
from class_dist.video.scoring import evaluate_tracks
from class_dist.video.tracking import track
from class_dist.video.tuning import tune_tracker
from layouts import put

FOUR = ("MOTA", "HOTA", "IDF1", "nMAE")


def rightwards(id=1, top=3, rest=(1, -1, -1, -1), frames=range(1, 21)):
    return [(frame, id, 2 * frame, top, 12, 8, *rest) for frame in frames]


def leftwards(id=2, top=25):
    return [(frame, id, 50 - 2 * frame, top, 12, 8, 1, -1, -1, -1) for frame in range(1, 21)]


def text(rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def four(scores):
    return [scores[name] for name in FOUR]


def test_trackevals_scores_are_reproduced(pedestrians, cli):
    status, out, _ = cli("eval-tracks", pedestrians, pedestrians / "tracker-output", "--json")
    scores = json.loads(out)
    assert (status, scores["unscored"]) == (0, ["PETS09-S2L1"])
    assert four(scores) == pytest.approx([55.512, 39.996, 62.430, 200 / 7], abs=1e-3)
    campus, town = scores["clips"].values()
    assert four(campus) == pytest.approx([52.646, 39.140, 55.766, 40], abs=1e-3)
    assert four(town) == pytest.approx([56.401, 39.785, 64.462, 0], abs=1e-3)
    assert (campus["true_counts"], campus["counts"]) == (
        {"left": 1, "right": 4},
        {"left": 0, "right": 3},
    )


def test_track_then_score(sequence, tmp_path, cli):
    truth = rightwards() + leftwards()
    detections = [(row[0], -1, *row[2:]) for row in truth if row[0] not in (9, 10)]
    sequence("=a", truth, detections)
    clips, out = sequence("b", [], []).parent, tmp_path / "out"
    status, shown, _ = cli("track", clips, clips, "--output", out, "--draw")
    assert status == 0 and "(all)" in shown
    assert list(csv.reader((out / "counts.csv").open())) == [
        ["clip", "class", "left", "right"],
        ["'=a", "object", "1", "1"],
        ["b", "object", "0", "0"],
    ]
    assert (out / "=a.txt").read_text().startswith("1,1,2.00,3.00,12.00,8.00,1.0000,-1,-1,-1\n")
    assert len(load_clips(out / "=a.mp4")[0].numbers()) == 20
    assert four(evaluate_tracks(clips, out)) == pytest.approx([100, 100, 100, 0])
    assert "(pooled)" in cli("eval-tracks", clips, out)[1]
    status, _, error = cli("track", clips, clips, "--output", out)
    assert status == 2 and "exists already" in error


def test_the_line_moves_and_scoring_follows_it(sequence, tmp_path):
    clip = sequence("a", rightwards() + leftwards(), rightwards(-1) + leftwards(-1))
    result = track(clip / "det/det.txt", clip, tmp_path / "out", line="x=0.2")
    assert result["counts"] == {"left": 0, "right": 1}
    assert evaluate_tracks(clip, tmp_path / "out")["true_counts"] == result["counts"]
    assert evaluate_tracks(clip, tmp_path / "out", line="0.5")["counts"] == {"left": 1, "right": 1}
    renamed = clip.rename(clip.with_name("b"))
    assert evaluate_tracks(renamed, tmp_path / "out")["MOTA"] == 100


def test_a_result_list_is_tracked_class_by_class(sequence, tmp_path):
    rows = [(row, 1, "salmon") for row in rightwards()] + [(r, 2, "trout") for r in leftwards()]
    results = [
        {"image_id": row[0], "category_id": id, "category": name, "score": 0.9}
        | {"bbox": [row[2] - 1, row[3] - 1, *row[4:6]]}
        for row, id, name in rows
    ]
    clip = sequence("a", rightwards(rest=(1, 2, 1)) + [(*r[:7], 2, 1) for r in leftwards()])
    put(clip / "gt/labels.txt", "Trout\nSalmon")
    stored = put(tmp_path / "results.json", results)
    both = track(stored, clip / "img1", tmp_path / "both")["clips"]["a"]["classes"]
    assert both == {"salmon": {"left": 0, "right": 1}, "trout": {"left": 1, "right": 0}}
    # The truth has two salmon, so one is missed.
    assert four(evaluate_tracks(clip, tmp_path / "both"))[::3] == [50, 50]
    assert track(stored, clip / "img1", tmp_path / "one", classes=["Trout"])["counts"]["right"] == 0


def test_only_a_distractor_excuses_a_track(sequence, tmp_path):
    """Beside one pedestrian: a static person, a pedestrian of confidence 0, and a car."""
    others = {11: (0, 7, 1), 21: (0, 1, 1), 31: (0, 3, 1)}
    truth = [
        row for top, rest in ({1: (1, 1, 1)} | others).items() for row in rightwards(top, top, rest)
    ]
    clip = sequence("MOT16-02", truth)
    for top, mota in {11: 100, 21: 0, 31: 0}.items():
        tracks = put(tmp_path / "t.txt", text(rightwards(1, 1) + rightwards(2, top)))
        assert evaluate_tracks(clip, tracks)["MOTA"] == mota


def test_no_tracks_and_no_truth_have_defined_scores(sequence, tmp_path):
    full, empty = sequence("full", rightwards()), sequence("empty", [])
    none, some = put(tmp_path / "t/full.txt", ""), put(tmp_path / "t/empty.txt", text(rightwards()))
    assert four(evaluate_tracks(full, none)) == [0, 0, 0, 100]
    assert four(evaluate_tracks(empty, none)) == [0, 0, 0, 0]
    assert four(evaluate_tracks(empty, some)) == [0, 0, 0, 100]
    # One clip's miss does not cancel another's false count.
    assert four(evaluate_tracks(full.parent, tmp_path / "t")) == [-100, 0, 0, 200]


def test_a_truth_in_any_of_its_forms(sequence, tmp_path):
    clip = sequence("a", rightwards() + leftwards())
    tracks = put(tmp_path / "t/A.csv", "My tracks\nframe;id;x;y;w;h\n\n" + text(rightwards(), ";"))
    expected = four(evaluate_tracks(clip, tracks.parent))
    assert expected[::3] == [50, 50]
    assert four(evaluate_tracks(clip / "gt/gt.txt", tracks)) == expected
    (tmp_path / "bare").mkdir()
    shutil.copy(clip / "gt/gt.txt", tmp_path / "bare/a.txt")
    assert four(evaluate_tracks(tmp_path / "bare", tracks.parent, size="64x40")) == expected
    assert four(evaluate_tracks(tmp_path / "bare/a.txt", tracks)) == [*expected[:3], None]
    shutil.rmtree(clip / "img1")
    put(clip / "seqinfo.ini", "[Sequence]\nimWidth=64\nimHeight = 40")
    assert four(evaluate_tracks(clip, tracks)) == expected
    assert evaluate_tracks(f"{clip}::span=1-5", tracks)["true_counts"] == {"left": 0, "right": 0}
    with pytest.raises(UserError, match="no frame to score"):
        evaluate_tracks(f"{sequence('b', [], frames=2)}::span=3-", tracks)


@pytest.mark.parametrize(
    "content, message",
    [
        ("0,1,1,1,5,5", "line 1: a row starts with a frame, counted from 1"),
        ("1,1,1,1,5,5\n1,1,9,9,5,5", "frame 1 has the id 1 twice"),
        ("1,-1,1,1,5,5\n1,-1,9,9,5,5", "If these are detections"),
        ("1,1,1,1,5,5\n2,1,1,1,5", "line 2: expected 6"),
        ("1,1,1,1,5,1e999", "past the limit"),
    ],
)
def test_bad_tracks_are_refused_by_name(sequence, tmp_path, content, message):
    with pytest.raises(UserError, match=f"t.txt.*{message}"):
        evaluate_tracks(sequence("a", [], frames=2), put(tmp_path / "t.txt", content))


def test_too_many_tracks_are_refused(sequence, tmp_path):
    rows = [(1, id, 1, 1, 5, 5) for id in range(metrics.MAX_TRACKS + 1)]
    with pytest.raises(UserError, match="past the limit of 6,000"):
        evaluate_tracks(sequence("a", [], frames=1), put(tmp_path / "t.txt", text(rows)))


def test_tuning_finds_the_score_that_parts_objects_from_clutter(sequence, tmp_path, cli):
    clutter = [(*row[:6], 0.65) for row in leftwards(-1)]
    clip = sequence("a", rightwards(), rightwards(-1, rest=(0.85,)) + clutter)
    tuned = tmp_path / "tuned.json"
    status, out, _ = cli("tune-tracker", clip, clip, "--output", tuned, "--json")
    result = json.loads(out)
    assert (status, result["before"]["nMAE"], result["after"]["nMAE"]) == (0, 100, 0)
    assert track(clip, clip, tmp_path / "out", tracker=tuned)["counts"] == {"left": 0, "right": 1}
    fixed = tune_tracker(clip, clip, tmp_path / "fixed.json", metric="mota", score=0.5)
    assert (fixed["tracker"]["score"], fixed["after"]["MOTA"]) == (0.5, 0)
