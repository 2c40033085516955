"""The settings that `adapt` picks for the hardware and the data."""

import math
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import torch
from detectron2.config import CfgNode

from class_dist.data.views import fitting_scale
from class_dist.engine.anchors import fit_anchors, share_seen, sizes_at_test_scale
from class_dist.engine.run_data import RunData
from class_dist.settings import merge


@dataclass(frozen=True)
class Recipe:
    config: str  # The base, in configs/.
    stride: int  # Of its finest feature map.
    pixels: int  # Per image, where that shows the boxes well enough.
    most_pixels: int
    burn_in: tuple[int, int]  # The fewest and the most iterations.
    self_training: tuple[int, int]
    epochs: tuple[float, float]  # Over the source in burn-in, and over the target after it.


CPU = Recipe("base_best.yaml", 8, 150_000, 1_000_000, (400, 1200), (600, 2000), (1.6, 2.4))
GPU = Recipe("base_best_vgg16.yaml", 16, 900_000, 2_100_000, (1000, 4000), (4000, 42000), (20, 20))
_LABELLER_PIXELS = 600_000  # What DINOv2 may be zoomed up to.
_LABELLER_EPOCHS, _LABELLER_FEWEST = 4, 400


def recipe_for(device: str) -> Recipe:
    return GPU if device.startswith("cuda") else CPU


def tailor(cfg: CfgNode, data: RunData, stated: Collection[str]) -> None:
    """Fit `cfg`, which holds its recipe's base, to `data`. Keys in `stated` are the user's."""
    recipe = recipe_for(cfg.MODEL.DEVICE)

    def choose(settings: dict[str, object]) -> None:
        merge(cfg, {key: value for key, value in settings.items() if key not in stated})

    size_stated = "INPUT.MIN_SIZE_TEST" in stated
    if short_side := cfg.INPUT.MIN_SIZE_TEST if size_stated else _short_side(recipe, data):
        choose(_view_sizes(short_side, data, size_stated))
    sizes = sizes_at_test_scale(cfg, data.source)
    anchors_stated = any(key.startswith("MODEL.ANCHOR_GENERATOR") for key in stated)
    if not anchors_stated and share_seen(cfg, sizes, recipe.stride) < 0.95:
        fit_anchors(cfg, sizes)

    burn_in, self_training = _lengths(recipe, cfg, data)
    if "SOLVER.MAX_ITER" in stated:
        burn_in = max(1, cfg.SOLVER.MAX_ITER * burn_in // (burn_in + self_training))
    choose({"SEMISUPNET.BURN_UP_STEP": burn_in})
    choose({"SOLVER.MAX_ITER": cfg.SEMISUPNET.BURN_UP_STEP + self_training})
    # However short the run, the teacher turns over, and the thresholds follow it, several times.
    sixth = max(1, (cfg.SOLVER.MAX_ITER - cfg.SEMISUPNET.BURN_UP_STEP) // 6)
    period = min(cfg.CLASS_DIST.THRESHOLD_PERIOD, max(sixth, 50))
    keep_rate = min(cfg.SEMISUPNET.EMA_KEEP_RATE, round(1 - 1 / sixth, 4))
    choose({"SEMISUPNET.EMA_KEEP_RATE": keep_rate, "CLASS_DIST.THRESHOLD_PERIOD": period})
    choose(_labeller(cfg, data))
    if recipe is GPU:
        gigabytes = torch.cuda.get_device_properties(cfg.MODEL.DEVICE).total_memory / 2**30
        choose({"CLASS_DIST.IMS_PER_PASS": max(1, int(gigabytes // 8))})


def _short_side(recipe: Recipe, data: RunData) -> int:
    """The recipe's budget of pixels, or more if the small boxes would otherwise vanish."""
    image_sizes = data.source.image_sizes()
    short, aspect = np.median(image_sizes.min(axis=1)), np.median(_aspects(image_sizes))
    sizes, images = data.source.object_sizes()
    small = np.percentile(np.sqrt(sizes.prod(axis=1)) / image_sizes[images].min(axis=1), 10)
    # Enlarging adds no detail, but does give a tiny object more than one feature cell.
    needed = min(2 * recipe.stride / small, 3 * short, math.sqrt(recipe.most_pixels / aspect))
    return max(64, round(max(min(short, math.sqrt(recipe.pixels / aspect)), needed) / 16) * 16)


def _aspects(image_sizes: np.ndarray) -> np.ndarray:
    return image_sizes.max(axis=1) / image_sizes.min(axis=1)


def _view_sizes(short_side: int, data: RunData, stated: bool) -> dict[str, object]:
    """The source gets `short_side`; unless that is `stated`, a squarer target as many pixels."""
    aspects = [np.median(_aspects(d.image_sizes())) for d in (data.source, data.target) if d]
    widest = short_side * max(aspects)
    tallest = short_side if stated else round(short_side * math.sqrt(aspects[0] / min(aspects)))
    return {
        "INPUT.MIN_SIZE_TEST": tallest,
        "INPUT.MAX_SIZE_TEST": math.ceil(widest),
        "INPUT.MIN_SIZE_TRAIN": [round(short_side * 6 / 7), tallest, round(tallest * 8 / 7)],
        "INPUT.MAX_SIZE_TRAIN": math.ceil(widest * 1.15),
        # One range of long sides would train a target of another shape at the wrong scale.
        "CLASS_DIST.STRONG_LONG_SIDE": [],
    }


def _lengths(recipe: Recipe, cfg: CfgNode, data: RunData) -> tuple[int, int]:
    source_epochs, target_epochs = recipe.epochs
    burn_in = source_epochs * len(data.source.records) / cfg.SOLVER.IMG_PER_BATCH_LABEL
    target = data.target or data.source
    self_training = target_epochs * len(target.records) / cfg.SOLVER.IMG_PER_BATCH_UNLABEL
    return int(np.clip(burn_in, *recipe.burn_in)), int(
        np.clip(self_training, *recipe.self_training)
    )


def _labeller(cfg: CfgNode, data: RunData) -> dict[str, object]:
    """The base's, or less where the source is small, the run short or the images large."""
    own = cfg.CLASS_DIST.LABELLER
    seen = _LABELLER_EPOCHS * min(own.IMAGES, len(data.source.records))
    enough = max(_LABELLER_FEWEST, seen // cfg.SOLVER.IMG_PER_BATCH_LABEL)
    width, height = np.median(data.source.image_sizes(), axis=0).tolist()
    scale = fitting_scale(width, height, cfg.INPUT.MIN_SIZE_TEST, cfg.INPUT.MAX_SIZE_TEST)
    zoom = max(1.0, round(math.sqrt(_LABELLER_PIXELS / (width * height)) / scale, 2))
    return {
        "CLASS_DIST.LABELLER.ITERATIONS": min(own.ITERATIONS, enough, cfg.SOLVER.MAX_ITER // 2 + 1),
        "CLASS_DIST.LABELLER.ZOOM": min(own.ZOOM, zoom),
    }


def describe(cfg: CfgNode) -> str:
    own, burn_in = cfg.CLASS_DIST, cfg.SEMISUPNET.BURN_UP_STEP
    labeller = f"a labeller of {own.LABELLER.ITERATIONS}; " * (own.TARGET_LABELS == "labeller")
    return (
        f"Recipe: {cfg.MODEL.BACKBONE.NAME} on {cfg.MODEL.DEVICE}; images within "
        f"{cfg.INPUT.MIN_SIZE_TEST} × {cfg.INPUT.MAX_SIZE_TEST}; "
        f"anchors {cfg.MODEL.ANCHOR_GENERATOR.SIZES}; batches of "
        f"{cfg.SOLVER.IMG_PER_BATCH_LABEL} + {cfg.SOLVER.IMG_PER_BATCH_UNLABEL}; {burn_in} "
        f"iterations of burn-in and {max(0, cfg.SOLVER.MAX_ITER - burn_in)} of self-training; "
        f"{labeller}τ {own.TAU}. config.yaml has every setting."
    )
