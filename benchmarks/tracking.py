"""How tracking's time and memory, and a loader worker's memory, grow with the number of frames.

python benchmarks/tracking.py
"""

import gc
import tempfile
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from time import process_time

import cv2
import numpy as np
import psutil
from tabulate import tabulate

from class_dist.data.dataset import Record
from class_dist.data.loaders import training_batches
from class_dist.video.scoring import evaluate_tracks
from class_dist.video.tracking import track


def write_sequence(folder: Path, frames: int) -> Path:
    """Three objects at a time, each of which crosses in 100 frames."""
    (folder / "gt").mkdir(parents=True)
    writer = cv2.VideoWriter(str(folder / "v.mp4"), cv2.VideoWriter.fourcc(*"mp4v"), 10, (320, 96))
    with (folder / "gt/gt.txt").open("w") as truth:
        for frame in range(frames):
            writer.write(np.zeros((96, 320, 3), np.uint8))
            for lane in range(3):
                id, x = 3 * (frame // 100) + lane, 3 * (frame % 100)
                truth.write(f"{frame + 1},{id},{x + 1},{30 * lane + 1},20,20,1,-1,-1,-1\n")
    writer.release()
    return folder


def seconds(job: Callable[[], object]) -> float:
    began = process_time()
    job()
    return process_time() - began


def peak_megabytes(job: Callable[[], object]) -> float:
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 2**20


def clip_costs(root: Path, frames: int) -> dict[str, float]:
    clip = write_sequence(root / str(frames), frames)
    boxes = clip / "gt/gt.txt"
    return {
        "track: seconds": seconds(lambda: track(boxes, clip, clip / "timed")),
        "track: peak MB": peak_megabytes(lambda: track(boxes, clip, clip / "traced")),
        "eval-tracks: seconds": seconds(lambda: evaluate_tracks(clip, clip / "timed")),
    }


def _own_megabytes(record: Record) -> Record:
    gc.collect()  # As will happen sooner or later in a long run.
    return {"megabytes": psutil.Process().memory_full_info().uss / 2**20}


def worker_megabytes(frames: int) -> float:
    """What one worker does not share with the trainer."""
    records = [{"file_name": f"clip/{n}.jpg", "frame": n, "annotations": []} for n in range(frames)]
    batches = training_batches(
        records, _own_megabytes, batch_size=1, steps=range(20), seed=0, workers=1
    )
    return max(batch[0]["megabytes"] for batch in batches)


def main() -> None:
    with tempfile.TemporaryDirectory() as root:
        clip_costs(Path(root), 100)  # Pays for what is imported on first use.
        short, long = (clip_costs(Path(root), frames) for frames in (1_000, 10_000))
    rows = [(f"{name}, 1,000 and 10,000 frames", short[name], long[name]) for name in short]
    few, many = (worker_megabytes(frames) for frames in (10_000, 1_000_000))
    rows.append(("a worker's own MB, 10,000 and 1,000,000 frames", few, many))
    table = [[name, few, many, many / few] for name, few, many in rows]
    print(tabulate(table, ["", "few", "many", "ratio"], floatfmt=".2f"))


if __name__ == "__main__":
    main()
