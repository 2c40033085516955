"""One self-training iteration, against Adaptive Teacher's and against the bare network.

Each variant has a process of its own, and they take turns, so that a noisy machine slows all alike.
The baseline's batches are made beforehand; ours are loaded and augmented within the iteration.
"""

import argparse
import json
import multiprocessing
import resource
import tempfile
from collections.abc import Callable
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any

import torch
from baseline import StockAdaptiveTeacher
from detectron2.config import CfgNode
from detectron2.engine.hooks import CallbackHook
from detectron2.modeling import build_model
from detectron2.utils.events import EventStorage
from timing import write_images

from class_dist import ClassDistTrainer, load_dataset
from class_dist.cli.reporting import quiet_dependencies
from class_dist.data.views import Views
from class_dist.hardware import has_bfloat16
from class_dist.settings import CONFIGS, load_config, resolved

# Each is a method's config and the settings that it changes.
VARIANTS: dict[str, tuple[str, dict[str, Any]]] = {
    "baseline": ("adaptive_teacher", {}),
    "ours": ("class_dist", {}),
    "bare": ("class_dist", {}),
    "ours_stock_kernels": ("class_dist", {"CLASS_DIST.CPU_KERNELS": False}),
    "ours_bfloat16": ("class_dist", {"CLASS_DIST.PRECISION": "bfloat16"}),
    "adaptive_teacher_here": ("adaptive_teacher", {}),
}


def _config(variant: str, args: argparse.Namespace, folder: Path) -> CfgNode:
    method, changes = VARIANTS[variant]
    settings = {
        "OUTPUT_DIR": folder / variant,
        "DATASETS.TRAIN_LABEL": folder / "scenes.json",
        "DATASETS.TRAIN_UNLABEL": folder / "scenes",
        "DATASETS.TEST": (),
        "MODEL.ROI_HEADS.NUM_CLASSES": 3,
        # Every view has the image's own size, in every variant.
        "INPUT.MIN_SIZE_TRAIN": [args.height, args.height],
        "INPUT.MIN_SIZE_TEST": args.height,
        "CLASS_DIST.STRONG_LONG_SIDE": (),
        "SOLVER.IMS_PER_BATCH": args.batch,
        "SOLVER.BASE_LR": 1e-4,
        "SEMISUPNET.BURN_UP_STEP": 1,
        "DATALOADER.NUM_WORKERS": 4 * torch.cuda.is_available(),
        # These give an untrained teacher as many pseudo-labels as the images have objects.
        "CLASS_DIST.RATIO": "source",
        "CLASS_DIST.COUNT": "source",
        "CLASS_DIST.THRESHOLD_IMAGES": 2,
        "CLASS_DIST.SELECT_IMAGES": 1,
        "CLASS_DIST.DROP": (),
        "CLASS_DIST.PRECISION": "fp32",
    } | changes
    words = [word for pair in settings.items() for word in pair]
    return resolved(load_config(CONFIGS / f"cityscapes_to_bdd_day/{method}.yaml", words))


def _bare_passes(cfg: CfgNode, batch: list[Any]) -> Callable[[], None]:
    """The teacher's pass and the student's two, on ready tensors, with no update."""
    student, teacher = build_model(cfg), build_model(cfg).eval()
    parts = [[sample] for sample in batch] if student.device.type == "cpu" else [batch]

    def step() -> None:
        for part in parts:
            with torch.no_grad():
                teacher.detect(*teacher.extract(part))
            for _ in ("source", "target"):
                sum(student(part).values()).backward()

    return step


def _work(variant: str, args: argparse.Namespace, folder: Path, pipe: Connection) -> None:
    quiet_dependencies()
    cfg = _config(variant, args, folder)
    cuda = cfg.MODEL.DEVICE.startswith("cuda")

    def await_turn(_: object = None) -> None:
        if cuda:
            torch.cuda.synchronize()
        host = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 2**10
        pipe.send((torch.cuda.max_memory_allocated() if cuda else host) / 2**20)
        pipe.recv()

    if variant not in ("baseline", "bare"):
        trainer = ClassDistTrainer(cfg)
        trainer.register_hooks([CallbackHook(after_step=await_turn)])
        trainer.train()
    records = load_dataset(folder / "scenes.json").records[: args.batch]
    batch = [Views.from_config(cfg).weak_and_strong(record) for record in records]
    step = (
        _bare_passes(cfg, batch)
        if variant == "bare"
        else partial(StockAdaptiveTeacher(cfg).step, batch, batch)
    )
    with EventStorage():
        while True:
            await_turn()
            step()


def measure(args: argparse.Namespace, folder: Path) -> dict[str, Any]:
    write_images(folder / "scenes", 8, (2 * args.height, args.height))
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    context, pipes, workers = multiprocessing.get_context("spawn"), {}, []
    names = [name for name in VARIANTS if "bfloat16" not in name or has_bfloat16(device)]
    seconds: dict[str, list[float]] = {name: [] for name in names}
    megabytes = {}
    try:
        for name in names:
            pipes[name], far_end = context.Pipe()
            workers.append(context.Process(target=_work, args=(name, args, folder, far_end)))
            workers[-1].start()
            far_end.close()
            pipes[name].recv()
        for _ in range(1 + args.rounds):  # The first one warms up.
            for name, pipe in pipes.items():
                began = perf_counter()
                pipe.send(None)
                megabytes[name] = round(pipe.recv())
                seconds[name].append(perf_counter() - began)
    finally:
        for worker in workers:
            worker.kill()

    def ratio(slower: str, faster: str) -> float | None:
        pairs = list(zip(seconds[slower], seconds.get(faster, ()), strict=False))[1:]
        return round(median(a / b for a, b in pairs), 2) if pairs else None

    return {
        "speedup": ratio("baseline", "ours"),
        "like_for_like": ratio("baseline", "ours"),  # The default recipe freezes nothing.
        "overhead": ratio("ours", "bare"),
        "speedup_stock_kernels": ratio("baseline", "ours_stock_kernels"),
        "speedup_bfloat16": ratio("baseline", "ours_bfloat16"),
        "adaptive_teacher_here": ratio("baseline", "adaptive_teacher_here"),
        "memory": round(megabytes["ours"] / megabytes["baseline"], 2),
        "baseline": "Adaptive Teacher's schedule of passes on stock Detectron2 modules, in fp32",
        "setting": f"VGG-16, {args.height}×{2 * args.height}, {args.batch} + {args.batch} images, "
        f"512 ROIs, {device.type}, {torch.get_num_threads()} threads",
        "seconds": {name: round(median(times[1:]), 2) for name, times in seconds.items()},
        "peak_mb": megabytes,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--height", type=int, default=320, help="images are twice as wide")
    parser.add_argument("--batch", type=int, default=2, help="source images, and as many target")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        print(json.dumps(measure(arguments, Path(scratch)), indent=None if arguments.json else 2))
