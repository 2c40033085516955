"""How the time and memory of loading annotations grow with their number.

    python benchmarks/loading.py [SMALL LARGE]

Writes COCO files of 70,000 and 700,000 images, and loads each in a fresh process. The images are
not decoded: that is a fixed cost for each file, paid once and cached.
"""

import json
import multiprocessing
import resource
import sys
import tempfile
import time
from pathlib import Path

from class_dist import load_dataset

BOXES_PER_IMAGE = 5


def write(folder: Path, images: int) -> None:
    content = {
        "images": [
            {"id": i, "file_name": f"{i}.jpg", "width": 1280, "height": 720} for i in range(images)
        ],
        "annotations": [
            {"id": n, "image_id": n % images, "category_id": n % 7, "bbox": [n % 997, 5.5, 40, 30]}
            for n in range(images * BOXES_PER_IMAGE)
        ],
        "categories": [{"id": i, "name": f"class {i}"} for i in range(7)],
    }
    (folder / "set.json").write_text(json.dumps(content))


def load(folder: Path) -> tuple[float, float]:
    """Seconds of processor time, and the rise in peak memory in MiB."""
    before, began = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.process_time()
    load_dataset(folder / "set.json", verify=False)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return time.process_time() - began, (peak - before) / 1024


def main() -> None:
    costs = []
    for images in map(int, sys.argv[1:] or ["70000", "700000"]):
        with tempfile.TemporaryDirectory() as folder:
            with multiprocessing.Pool(1, maxtasksperchild=1) as pool:
                pool.apply(write, [Path(folder), images])
                costs.append(pool.apply(load, [Path(folder)]))
            print(f"{images:>9,} images: {costs[-1][0]:6.1f} s, {costs[-1][1]:6.0f} MiB")
    print(f"ratio: time {costs[-1][0] / costs[0][0]:.1f}, memory {costs[-1][1] / costs[0][1]:.1f}")


if __name__ == "__main__":
    main()
