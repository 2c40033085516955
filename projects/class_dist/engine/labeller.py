"""The labeller: a detector on frozen DINOv2 features that learns the source. It is a run itself."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from detectron2.config import CfgNode

from class_dist.data.dataset import Dataset
from class_dist.nested import flatten
from class_dist.settings import CONFIGS, load_config, merge

_INHERITED = (
    *("SEED", "MODEL.DEVICE", "DATALOADER.NUM_WORKERS", "DATASETS.TRAIN_LABEL"),
    *("MODEL.RPN.PRE_NMS", "MODEL.RPN.POST_NMS", "MODEL.ROI_HEADS.BATCH_SIZE_PER_IMAGE"),
    *("INPUT.MIN_SIZE_TEST", "INPUT.MAX_SIZE_TEST", "TEST.DETECTIONS_PER_IMAGE"),
    *(
        f"CLASS_DIST.{key}"
        for key in (
            "CLASSES",
            "RENAME",
            "PRECISION",
            "IMS_PER_PASS",
            "DINO_WEIGHTS",
            "LABELLER.ZOOM",
            "LABELLER.IMAGES",
        )
    ),
)


def labeller_config(cfg: CfgNode) -> CfgNode:
    """configs/labeller.yaml, on the data, image size and anchors of the run that it serves."""
    own, iterations = load_config(CONFIGS / "labeller.yaml"), cfg.CLASS_DIST.LABELLER.ITERATIONS
    merge(own, {key: value for key, value in flatten(cfg).items() if key.startswith(_INHERITED)})
    sides = np.concatenate(cfg.MODEL.ANCHOR_GENERATOR.SIZES)
    own.MODEL.ANCHOR_GENERATOR.SIZES = (
        np.geomspace(sides.min(), sides.max(), 6).round().reshape(2, 3).tolist()
    )
    own.MODEL.ANCHOR_GENERATOR.ASPECT_RATIOS = cfg.MODEL.ANCHOR_GENERATOR.ASPECT_RATIOS[:1]
    # One view of each image, so that its features are computed once.
    own.INPUT.MIN_SIZE_TRAIN, own.INPUT.MAX_SIZE_TRAIN = (
        (cfg.INPUT.MIN_SIZE_TEST,),
        cfg.INPUT.MAX_SIZE_TEST,
    )
    own.SOLVER.MAX_ITER = own.SEMISUPNET.BURN_UP_STEP = iterations
    own.SOLVER.IMS_PER_BATCH = cfg.SOLVER.IMG_PER_BATCH_LABEL
    own.OUTPUT_DIR = cfg.CLASS_DIST.LABELLER.FOLDER or str(Path(cfg.OUTPUT_DIR) / "labeller")
    return own


def richest(source: Dataset, most: int) -> Dataset:
    """At `most` so many images, which the classes take turns to choose, richest first.

    Encoding an image costs far more than learning from it again.
    """
    counts = source.counts()
    order = np.argsort(-(counts / counts.sum(axis=0).clip(1)).sum(axis=1), kind="stable")
    # An image's turn is its best place among the images of any class that it holds.
    held = counts[order] > 0
    turns = np.where(held, held.cumsum(axis=0), len(order) + 1).min(axis=1)
    chosen = order[np.argsort(turns, kind="stable")[:most]]
    return replace(source, records=[source.records[index] for index in sorted(chosen)])
