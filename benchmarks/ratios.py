"""The speed of class ratios: from cold against a per-image CLIP loop, and from the cache.

Every timing is a whole process, with its imports and its loading of weights, on generated JPEGs.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image
from timing import in_turns, write_images

from class_dist import load_dataset
from class_dist.cache import open_cache
from class_dist.ratios.embedding import CLIP_WEIGHTS, Embedder
from class_dist.ratios.estimators import estimate_ratios

SIZE = (640, 360)


def loop(labels: str, folder: str) -> None:
    """The baseline: `squared` with the clip package as it comes, an image at a time."""
    import clip
    import torch
    from clip.clip import _transform
    from clip.model import build_model

    from class_dist.pretrained import load_pretrained

    device = "cuda" if torch.cuda.is_available() else "cpu"
    model = build_model(load_pretrained(CLIP_WEIGHTS, "open_clip_model.safetensors")).to(device)
    model = model.float() if device == "cpu" else model  # As clip.load does.
    preprocess, coco = _transform(224), json.loads(Path(labels).read_text())
    counts = np.zeros((len(coco["images"]), len(coco["categories"])))
    for box in coco["annotations"]:
        counts[box["image_id"] - 1, box["category_id"] - 1] += 1
    with torch.inference_mode():
        prompts = clip.tokenize([f"a photo of {c['name']}s" for c in coco["categories"]])
        texts = torch.nn.functional.normalize(model.encode_text(prompts.to(device)))

        def similarities(file: Path) -> np.ndarray:
            vector = model.encode_image(preprocess(Image.open(file))[None].to(device))
            return (100 * torch.nn.functional.normalize(vector) @ texts.T)[0].float().cpu().numpy()

        source, target = (
            np.array([similarities(file) for file in sorted(images.iterdir())])
            for images in (Path(labels).with_suffix(""), Path(folder))
        )
    print(estimate_ratios(source, counts, target)["squared"])


def write_data(root: Path, images: int) -> tuple[Path, Path]:
    """A source's labels, and a target of as many images: the source's, mirrored."""
    labels = write_images(root / "source", images, SIZE)
    (target := root / "target").mkdir()
    for file in (root / "source").iterdir():
        Image.open(file).transpose(Image.Transpose.FLIP_LEFT_RIGHT).save(target / file.name)
    return labels, target


def write_cached(folder: Path, images: int) -> None:
    """Small images that the cache knows. Their vectors are random: real ones would take an hour."""
    folder.mkdir()
    Image.new("RGB", (8, 8)).save(first := folder / "0.jpg")
    for index in range(1, images):
        (folder / f"{index}.jpg").write_bytes(first.read_bytes())
    files = [record["file_name"] for record in load_dataset(folder).records]
    rng = np.random.default_rng(0)
    with open_cache("clip") as cache, cache.transact():
        for key in Embedder().image_keys(files):
            cache[key] = (rng.standard_normal(512, np.float32) / 512**0.5).tobytes()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=1000, help="from cold, in both domains")
    parser.add_argument("--cached", type=int, default=100_000, help="target images in the cache")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--loop", nargs=2, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.loop:
        loop(*args.loop)
        return
    processor: dict[str, float] = {}  # Mean seconds of processor time.

    def job(name: str, *words: object, cold: bool = False) -> dict[str, Callable[[], object]]:
        def run() -> None:
            if cold:
                os.environ["CLASS_DIST_CACHE"] = tempfile.mkdtemp(dir=root)
            before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            subprocess.check_output([sys.executable, *map(str, words)])
            spent = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
            processor[name] = processor.get(name, 0) + spent / args.rounds

        return {name: run}

    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        source, target = write_data(root, args.images // 2)
        ours, squared = ("-m", "class_dist", "ratios", source), ("--estimator", "squared")
        cold = job("loop", __file__, "--loop", source, target)
        cold |= job("squared", *ours, target, *squared, cold=True)
        seconds = in_turns(cold | job("counted", *ours, target, cold=True), args.rounds)
        write_cached(root / "many", args.cached)
        warm = job("squared_again", *ours, target, *squared) | job("counted_again", *ours, target)
        seconds |= in_turns(warm | job("cached", *ours, root / "many", *squared), args.rounds)

    def report(times: dict[str, float]) -> dict[str, object]:
        ratios = {
            "speedup": times["loop"] / times["squared"],
            "counted_over_squared": times["counted"] / times["squared"],
            "counted_over_squared_again": times["counted_again"] / times["squared_again"],
        }
        return {name: round(value, 2) for name, value in (ratios | times).items()}

    print(json.dumps(report(seconds) | {"in_processor_time": report(processor)}, indent=1))


if __name__ == "__main__":
    main()
