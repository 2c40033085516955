"""The commands for video: their arguments, and their results as text for people."""

import argparse
from collections.abc import Callable, Mapping
from typing import Any

from tabulate import tabulate

from class_dist.cli import summaries
from class_dist.data.dataset import printable
from class_dist.video.settings import METRICS, Tracker

Result = dict[str, Any]
_RUN = "a run or a checkpoint; or stored detections: det.txt, or a folder that `track` wrote"
_LINE = "where to count, in fractions of the frame: x=0.5, y=0.5 or x0,y0,x1,y1"


def add_commands(command: Callable[..., Any]) -> None:
    add = command("track", "track and count in video", "track", tracking)
    add("run", metavar="RUN", help=_RUN)
    add("video", metavar="VIDEO", help="a video, a folder of frames, or a folder of clips")
    add("--output", required=True, metavar="DIR", help="for <clip>.txt and counts.csv")
    add("--draw", action="store_true", help="also write <clip>.mp4, with the tracks and the line")
    add("--tracker", metavar="F.json", help="settings from tune-tracker")
    _add_tracker_options(add)

    add = command("eval-tracks", "score tracks and their counts", "evaluate_tracks", track_scores)
    add("truth", metavar="TRUTH", help="labelled clips, or one gt.txt")
    add("tracks", metavar="TRACKS", help="a MOTChallenge file, or a folder of <clip>.txt")
    add("--line", help=f"{_LINE} (default: where `track` counted, else x=0.5)")
    add("--size", metavar="WxH", help="of the frames, if TRUTH comes without them")

    add = command("tune-tracker", "fit the tracker to labelled clips", "tune_tracker", tuning)
    add("run", metavar="RUN", help=_RUN)
    add("clips", metavar="CLIPS", help="validation clips, with their true tracks")
    add("--output", required=True, metavar="F.json", help="for --tracker")
    add("--metric", help=f"{', '.join(METRICS)} (default: nMAE)")
    _add_tracker_options(add, "; if given, it is not tuned")

    add = command("label", "label TARGET once, for self-training", "label_target", labelling)
    add("run", metavar="RUN", help="a run or a checkpoint")
    add("target", metavar="TARGET", help="images or clips; labels are not used")
    add("--output", required=True, metavar="DIR", help="for a model-labelled COCO dataset")
    add("--score", type=float, help="the least that a label needs (default 0.5)")
    add("--refine", action="store_true", help="drop short tracks and fill gaps")
    add("--tracker", metavar="F.json", help="settings from tune-tracker, for --refine")
    add("--truth", metavar="DATA", help="TARGET's labels, to measure precision and recall")

    add = command("label-curve", "plot error against labelled frames", "label_curve", curve)
    add("runs", nargs="+", metavar="RUN", help="runs, or the folder of a study")
    add("--output", required=True, metavar="F.png", help="or F.svg")


def _add_tracker_options(add: Callable[..., Any], note: str = "") -> None:
    add("--line", help=f"{_LINE} (default: the run's, x=0.5)")
    add("--classes", nargs="+", metavar="NAME", help="default: all of the detector's")
    for name, help in {
        "score": "the least that a detection needs",
        "iou": "the least overlap with a track's predicted box",
        "max_gap": "frames that a track may go undetected",
        "min_hits": "detections that a track needs",
    }.items():
        default = getattr(Tracker, name)
        flag = f"--{name.replace('_', '-')}"
        add(flag, type=type(default), metavar="N", help=f"{help} (default {default}{note})")
    add("--fill", action=argparse.BooleanOptionalAction, help="interpolate a track's gaps")


def _table(rows: Mapping[str, Mapping[str, Any]], title: str = "") -> str:
    def cell(value: Any) -> str:
        if isinstance(value, Mapping):
            return ", ".join(map(str, value.values()))
        return f"{value:.1f}" if isinstance(value, float) else "-" if value is None else str(value)

    columns = list(dict.fromkeys(name for row in rows.values() for name in row))
    cells = [[printable(name), *(cell(row.get(c)) for c in columns)] for name, row in rows.items()]
    align = ["left", *["right"] * len(columns)]
    return tabulate(cells, [title, *columns], disable_numparse=True, colalign=align)


def tracking(result: Result) -> str:
    rows = {
        name: {"frames": clip["frames"], "tracks": clip["tracks"], **clip["counts"]}
        for name, clip in result["clips"].items()
    }
    rows |= {"(all)": result["counts"]} if len(rows) > 1 else {}
    return f"{_table(rows, 'clip')}\n\nTracks and counts.csv are in {result['output']}"


def track_scores(result: Result) -> str:
    def row(scores: Result) -> Result:
        counts = {"true": scores["true_counts"], "counted": scores["counts"]}
        named = {f"{kind} {', '.join(ways)}": ways for kind, ways in counts.items() if ways}
        return {name: scores[name] for name in METRICS} | named

    clips = result["clips"] | ({"(pooled)": result} if len(result["clips"]) > 1 else {})
    unscored = printable(", ".join(result["unscored"]))
    note = f"\n\nNot scored, having no file of tracks: {unscored}" * bool(unscored)
    return _table({name: row(scores) for name, scores in clips.items()}, "clip") + note


def tuning(result: Result) -> str:
    return (
        f"{_table({key: result[key] for key in ('before', 'after')})}\n\n"
        f"Tuned to {result['metric']}: {Tracker(**result['tracker'])}\n"
        "These are the clips that it was tuned on: expect less on others."
    )


def labelling(result: Result) -> str:
    table = _table(result["labels"], "labels")
    return f"{table}\n\n{result['images']:,} model-labelled images: {result['output']}"


def curve(result: Result) -> str:
    rows = [
        [printable(point["method"]), point["frames"], point["validation"], point["runs"]]
        + [point.get(name) for name in ("AP50", *METRICS)]
        for point in result["points"]
    ]
    headers = ["method", "labelled frames", "validation", "runs", "AP50", *METRICS]
    parts = [tabulate(rows, headers, floatfmt=".1f", missingval="-")]
    if result["worth"]:
        title = "Labelled frames that do as well as adapting without any (-: more than were tried)"
        parts.append(f"{title}:\n{_table(result['worth'], 'method')}")
    return "\n\n".join([*parts, f"Figure: {result['figure']}"])


def demo(result: Result) -> str:
    if "counting" not in result:
        return summaries.adaptation(result)
    rows = {name: {"AP50": scores["AP50"]} for name, scores in result["counting"].items()}
    for name, scores in result["counting"].items():
        rows[name] |= {metric: scores[metric] for metric in METRICS} | scores["counts"]
    rows["(truth)"] = result["true_counts"]
    return (
        f"Fish in the murky river's test clips:\n{_table(rows)}\n\n"
        "nMAE adds up each clip's errors, which may cancel in the totals.\n"
        "The change includes the effect of training for longer.\n"
        f"Tracks, counts.csv and videos: {result['tracks']}"
    )
