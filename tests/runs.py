"""A run small enough to repeat in many tests: real weights, 3 + 4 iterations on small scenes."""

import json
import sys
from pathlib import Path

import torch

from class_dist.engine.checkpoints import read_checkpoint
from class_dist.settings import CONFIGS, load_config

ROOT = Path(__file__).parents[1]
CONFIG = CONFIGS / "base_small.yaml"


def settings(scenes, output, changes=None):
    chosen = {
        "OUTPUT_DIR": output,
        "MODEL.DEVICE": "cpu",
        "DATASETS.TRAIN_LABEL": scenes / "day.json",
        "DATASETS.TRAIN_UNLABEL": scenes / "dusk",
        "DATASETS.TEST": scenes / "test.json",
        "INPUT.MIN_SIZE_TRAIN": [64, 72],
        "INPUT.MIN_SIZE_TEST": 64,
        "MODEL.ANCHOR_GENERATOR.SIZES": [[12], [22]],
        "MODEL.FPN.OUT_CHANNELS": 16,
        "MODEL.ROI_HEADS.BATCH_SIZE_PER_IMAGE": 16,
        "MODEL.ROI_BOX_HEAD.FC_DIM": 32,
        "SOLVER.MAX_ITER": 7,
        "SOLVER.WARMUP_ITERS": 2,
        "SOLVER.CHECKPOINT_PERIOD": 2,
        "SEMISUPNET.BURN_UP_STEP": 3,
        "SEMISUPNET.EMA_KEEP_RATE": 0.5,
        "CLASS_DIST.STRONG_LONG_SIDE": [80, 112],
        "CLASS_DIST.PRECISION": "fp32",
        "CLASS_DIST.REPORT": False,
        "CLASS_DIST.SELECT": "last",
        "CLASS_DIST.SELECT_IMAGES": 2,
        "CLASS_DIST.RATIO": "source",
        "CLASS_DIST.TAU": 0.1,  # A teacher this young is never more confident.
        "CLASS_DIST.COUNT_CAP": 2,
        "CLASS_DIST.THRESHOLD_PERIOD": 2,
        "CLASS_DIST.THRESHOLD_IMAGES": 4,
    } | (changes or {})
    return [str(word) for pair in chosen.items() for word in pair]


def tiny(scenes, output, changes=None):
    return load_config(CONFIG, settings(scenes, output, changes))


def train_net_command(scenes, output, changes=None, flags=()):
    words = ["--config-file", str(CONFIG), *flags, *settings(scenes, output, changes)]
    return [sys.executable, str(ROOT / "train_net.py"), *words]


def weights(folder, name="model_final.pth"):
    return read_checkpoint(folder / name)["model"]


def same_weights(a, b):
    return a.keys() == b.keys() and all(torch.equal(a[key], b[key]) for key in a)


def metrics(folder):
    return [json.loads(line) for line in (folder / "metrics.json").read_text().splitlines()]
