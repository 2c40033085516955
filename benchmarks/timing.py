"""What the benchmarks share."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from statistics import median
from time import perf_counter

from PIL import Image

from class_dist.demo.scenes import write_scenes


def in_turns(jobs: Mapping[str, Callable[[], object]], rounds: int = 3) -> dict[str, float]:
    """Each job's median seconds. They take turns, so that a noisy machine slows all alike."""
    seconds: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(rounds):
        for name, job in jobs.items():
            began = perf_counter()
            job()
            seconds[name].append(perf_counter() - began)
    return {name: round(median(times), 3) for name, times in seconds.items()}


def write_images(folder: Path, count: int, size: tuple[int, int]) -> Path:
    """Generated scenes as JPEG, stretched to (width, height) `size`. Returns their COCO file."""
    labels = write_scenes(folder, count, seed=5, dusk=False)
    coco = json.loads(labels.read_text())
    scales = size[0] / coco["images"][0]["width"], size[1] / coco["images"][0]["height"]
    for image in coco["images"]:
        image["width"], image["height"] = size
        file = folder / image["file_name"]
        Image.open(file).resize(size).save(file.with_suffix(".jpg"), quality=90)
        image["file_name"] = file.with_suffix(".jpg").name
        file.unlink()
    for box in coco["annotations"]:
        box["bbox"] = [value * scale for value, scale in zip(box["bbox"], scales * 2, strict=True)]
    labels.write_text(json.dumps(coco))
    return labels
