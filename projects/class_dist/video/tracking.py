"""`track`: from clips to tracks, counts and pictures, a frame at a time."""

import csv
import io
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tqdm import tqdm

from class_dist.data.clips import Clip
from class_dist.data.loading import load_clips
from class_dist.errors import UserError
from class_dist.files import atomic_write, write_text
from class_dist.report.tables import spreadsheet_text
from class_dist.video.counting import Line, Tally
from class_dist.video.drawing import drawing
from class_dist.video.linking import link
from class_dist.video.rows import ID, Rows, Stream, as_text
from class_dist.video.settings import RECORD, Tracker, refuse_existing, write_record
from class_dist.video.sources import Source, open_source


def track(
    run: str | Path,
    video: str | Path,
    output: str | Path,
    *,
    line: str | None = None,
    draw: bool = False,
    classes: Sequence[str] = (),
    tracker: str | Path | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """Write `<clip>.txt` for each clip in `video`, and counts.csv, to the folder `output`.

    Args:
        run: a run's folder or a checkpoint, or stored detections.
        line: x=0.5, y=0.5 or x0,y0,x1,y1, in fractions of the frame.
        draw: also write `<clip>.mp4`, with the tracks and the line.
        tracker: a file from `tune_tracker`. `settings` are `Tracker`'s, and override it.
    """
    folder, clips = Path(output).expanduser(), load_clips(video, labels=False)
    refuse_existing(folder / RECORD, folder / "counts.csv")
    for clip in clips:
        refuse_existing(*_files(folder, clip)[: 2 + draw])
    source = open_source(run, clips, video).only(classes)
    chosen, counted_at = source.tracker.changed(tracker, settings), Line.parse(line or source.line)
    for clip in source.clips:  # Before hours are spent on the clips ahead of a bad one.
        _size(clip)
    record = {"classes": list(source.classes), "tracker": asdict(chosen), "line": str(counted_at)}
    results: dict[str, Any] = {}
    try:
        for clip in source.clips:
            results[clip.name] = _track_clip(source, clip, chosen, counted_at, folder, draw)
    finally:
        if results:  # The clips that were finished stay usable, whatever stopped the next.
            write_record(folder / RECORD, record)
            write_text(folder / "counts.csv", _counts_csv(results, counted_at))
    total = {d: sum(clip["counts"][d] for clip in results.values()) for d in counted_at.directions}
    return {"counts": total, "clips": results, "output": str(folder), **record}


def _files(folder: Path, clip: Clip) -> list[Path]:
    """Its tracks, its detections and its drawing."""
    name = clip.name
    return [folder / f"{name}.txt", folder / "detections" / f"{name}.txt", folder / f"{name}.mp4"]


def _size(clip: Clip) -> tuple[int, int]:
    if clip.media and (size := clip.size()) and (clip.is_video or clip.numbers()):
        return size
    raise UserError(f"The clip {clip.name} has no frame that can be read, in {clip.media}.")


def _track_clip(
    source: Source, clip: Clip, tracker: Tracker, line: Line, folder: Path, draw: bool
) -> dict[str, Any]:
    tracks_file, detections_file, video_file = _files(folder, clip)
    size, classes = _size(clip), source.classes or ["object"]
    tally, frames, tracks = Tally(line, size, tracker.max_gap), 0, 0
    with ExitStack() as files:

        def written(stream: Stream, path: Path) -> Iterator[tuple[int, Rows]]:
            file = files.enter_context(atomic_write(path))
            for frame, rows in stream:
                file.write(as_text(rows, with_classes=len(classes) > 1).encode())
                yield frame, rows

        detections = source.detect(clip)
        if not source.is_stored:
            detections = written(detections, detections_file)
        show = files.enter_context(drawing(video_file, clip, size, line, classes)) if draw else None
        linked = written(link(detections, tracker), tracks_file)
        for frame, rows in tqdm(linked, clip.name, unit=" frames", delay=2, disable=None):
            tally.add(rows)
            frames, tracks = frames + 1, int(rows[:, ID].max(initial=tracks))
            if show:
                show(frame, rows, tally.totals())
        if not frames:
            raise UserError(f"The clip {clip.name} has no frame to track, in {clip.media}.")
    counts: Counter[tuple[int, str]] = tally.counts()
    per_class = {c: {d: counts[i, d] for d in line.directions} for i, c in enumerate(classes)}
    return {"frames": frames, "tracks": tracks, "counts": tally.totals(), "classes": per_class}


def _counts_csv(results: dict[str, Any], line: Line) -> str:
    text = io.StringIO()
    table = csv.writer(text, lineterminator="\n")
    table.writerow(["clip", "class", *line.directions])
    for clip, result in results.items():
        for name, counts in result["classes"].items():
            table.writerow([_as_text(clip), _as_text(name), *counts.values()])
    return text.getvalue()


def _as_text(name: str) -> str:
    """A file's name need not be valid UTF-8."""
    return spreadsheet_text(name.encode(errors="backslashreplace").decode())
