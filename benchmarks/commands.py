"""Seconds for each command, from the shell and from Python, on a small input and a large one."""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from timing import in_turns, write_images

import class_dist
from class_dist.evaluation.matches import Matches, write_matches


def _shell(*words: object) -> Any:
    command = [sys.executable, *map(str, words)]
    return partial(subprocess.run, command, check=True, capture_output=True)


def _inputs(run: Path, folder: Path, images: int) -> tuple[Path, Path, list[Path]]:
    """Labels, 100 detections an image, and five copies of `run` that were scored on as many."""
    labels, random = write_images(folder / "set", 20, (640, 360)), np.random.default_rng(0)
    coco = json.loads(labels.read_text())
    first, boxes = coco["images"][0], coco["annotations"][:8]
    for number in range(images):
        (folder / f"set/copy{number}.jpg").hardlink_to(folder / "set" / first["file_name"])
    coco["images"] = [first | {"id": n, "file_name": f"copy{n}.jpg"} for n in range(images)]
    coco["annotations"] = [box | {"image_id": n} for n in range(images) for box in boxes]
    labels.write_text(json.dumps(coco))
    rows = [box | {"score": random.random()} for box in coco["annotations"] for _ in range(12)]
    (folder / "results.json").write_text(json.dumps(rows))
    runs = [folder / f"run{number}" / "seed_0" for number in range(5)]
    for number, copy in enumerate(runs):
        shutil.copytree(run, copy, ignore=shutil.ignore_patterns("*.pth", "inference"))
        with (copy / "config.yaml").open("a") as config:
            config.write(f"METHOD: {number}\n")
        places, classes = (random.integers(most, size=100 * images) for most in (images, 4))
        matches = Matches(
            places, classes, random.random(100 * images) < 0.06, np.full((images, 4), 2), [], ""
        )
        for place in ("latest", "selected"):
            write_matches(copy / f"inference/{place}/test_teacher.npz", matches)
    return labels, folder / "results.json", runs


def measure(run: Path, folder: Path, images: int) -> dict[str, dict[str, float]]:
    labels, results, runs = _inputs(run, folder, images)
    command = partial(_shell, "-m", "class_dist")
    class_dist.inspect_dataset(labels)  # Images are checked once ever.
    pairs = {
        "inspect": (command("inspect", labels), partial(class_dist.inspect_dataset, labels)),
        "eval": (
            command("eval", labels, results),
            partial(class_dist.evaluate_results, labels, results),
        ),
        "compare": (command("compare", *runs), partial(class_dist.compare, runs)),
    }
    return {name: in_turns({"shell": a, "Python": b}, rounds=1) for name, (a, b) in pairs.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, metavar="RUN", help="a finished run with a test score")
    parser.add_argument("--images", type=int, nargs="+", default=[20, 5000])
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        own = shutil.copytree(args.run, Path(scratch, "run"))
        picture = write_images(Path(scratch, "one"), 1, (1280, 720)).with_suffix("")
        cli = partial(_shell, "-m", "class_dist")
        fixed = {
            "import detectron2": _shell("-c", "import detectron2.engine"),
            "--help": cli("--help"),
            "predict, one image": cli("predict", own, picture, "--output", f"{scratch}/r.json"),
            "export": cli("export", own, f"{scratch}/plain"),
            "report": cli("report", own),
        }
        found: dict[str, Any] = in_turns(fixed, rounds=1)
        for count in args.images:
            found[f"{count} images"] = measure(args.run, Path(scratch, str(count)), count)
    print(json.dumps(found, indent=2))
