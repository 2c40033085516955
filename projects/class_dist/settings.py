"""Loading a config, and refusing one that cannot mean what it says."""

import ast
import difflib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from detectron2.config import CfgNode, get_cfg
from detectron2.modeling import BACKBONE_REGISTRY
from detectron2.utils import comm

from class_dist import adaptive_teacher
from class_dist.config import ADAPTING, FORMAT_VERSION, add_class_dist_config
from class_dist.errors import UserError
from class_dist.files import reading
from class_dist.nested import flatten
from class_dist.ratios.estimators import ESTIMATORS
from class_dist.video.config import check_video_config

_HERE = Path(__file__).resolve().parent
# The wheel carries the configs inside the package; a checkout has them at its root.
CONFIGS = _HERE / "configs" if (_HERE / "configs").is_dir() else _HERE.parents[1] / "configs"

# Our parts have the weights and the source-side behaviour of the stock ones that they stand for.
_OUR_PARTS = {
    "MODEL.META_ARCHITECTURE": {"GeneralizedRCNN": "ClassDistRCNN"},
    "MODEL.PROPOSAL_GENERATOR.NAME": {"RPN": "ClassDistRPN", "PseudoLabRPN": "ClassDistRPN"},
    "MODEL.ROI_HEADS.NAME": {
        "StandardROIHeads": "ClassDistROIHeads",
        "StandardROIHeadsPseudoLab": "ClassDistROIHeads",
        "Res5ROIHeads": "ClassDistRes5ROIHeads",
    },
}
_CHOICES: dict[str, Sequence[Any]] = {
    "CLASS_DIST.FORMAT_VERSION": (FORMAT_VERSION,),
    "CLASS_DIST.TARGET_LABELS": (*ADAPTING, "none", "supervised", "only"),
    "CLASS_DIST.THRESHOLDS": ("ratio", "fixed"),
    "CLASS_DIST.THRESHOLD_SCORES": ("bank", "pass"),
    "CLASS_DIST.SELECT": ("last", "realistic", "label_free", "oracle"),
    "CLASS_DIST.SOURCE_VIEWS": ("one", "both"),
    "CLASS_DIST.TEACHER_MODE": ("eval", "train"),
    "CLASS_DIST.PRECISION": ("auto", "fp32", "bfloat16"),
    "SEMISUPNET.Trainer": ("", "ateacher", "baseline"),
    "MODEL.ROI_HEADS.LOSS": ("CrossEntropy", "FocalLoss"),
    "CLASS_DIST.ESTIMATOR": ESTIMATORS,
    "CLASS_DIST.COUNT": ("dynamic", "source"),
    "CLASS_DIST.OPTIMIZER": ("sgd", "adamw", "muon"),
    "SOLVER.LR_SCHEDULER_NAME": (
        "WarmupMultiStepLR",
        "WarmupCosineLR",
        "WarmupTwoStageMultiStepLR",
    ),
    "SOLVER.WARMUP_METHOD": ("linear", "constant"),
    "INPUT.FORMAT": ("RGB", "BGR"),
    "INPUT.RANDOM_FLIP": ("horizontal", "vertical", "none"),
    "INPUT.MIN_SIZE_TRAIN_SAMPLING": ("choice", "range"),
    "DATALOADER.SAMPLER_TRAIN": ("TrainingSampler", "RepeatFactorTrainingSampler"),
    # Detectron2 features that this trainer would otherwise ignore in silence.
    "MODEL.MASK_ON": (False,),
    "MODEL.KEYPOINT_ON": (False,),
    "MODEL.LOAD_PROPOSALS": (False,),
    "INPUT.CROP.ENABLED": (False,),
    "TEST.AUG.ENABLED": (False,),
    "TEST.PRECISE_BN.ENABLED": (False,),
    "SOLVER.REFERENCE_WORLD_SIZE": (0,),
    "VIS_PERIOD": (0,),
    "MODEL.ROI_BOX_HEAD.TRAIN_ON_PRED_BOXES": (False,),
    # Adaptive Teacher's split of one dataset into a labelled and an unlabelled part.
    "DATASETS.CROSS_DATASET": (True,),
    "DATALOADER.SUP_PERCENT": (100,),
}
_INFINITY = float("inf")
_RANGES = {
    (0, 1): "CLASS_DIST.TAU CLASS_DIST.MIN_THRESHOLD CLASS_DIST.RELIABLE_FRACTION "
    "CLASS_DIST.LABELLER.DOUBT SEMISUPNET.EMA_KEEP_RATE SEMISUPNET.BBOX_THRESHOLD "
    "DATALOADER.REPEAT_THRESHOLD CLASS_DIST.LABELLER.MIN_THRESHOLD",
    (0, _INFINITY): "SEMISUPNET.BURN_UP_STEP SEMISUPNET.UNSUP_LOSS_WEIGHT CLASS_DIST.COUNT_CAP "
    "CLASS_DIST.IMS_PER_PASS SOLVER.BASE_LR DATALOADER.NUM_WORKERS SEMISUPNET.DIS_LOSS_WEIGHT",
    (0.001, _INFINITY): "CLASS_DIST.COUNT_STEP CLASS_DIST.TEMPERATURE CLASS_DIST.LABELLER.ZOOM",
    (1, _INFINITY): "SOLVER.MAX_ITER SOLVER.IMG_PER_BATCH_LABEL SOLVER.IMG_PER_BATCH_UNLABEL "
    "CLASS_DIST.THRESHOLD_PERIOD CLASS_DIST.THRESHOLD_IMAGES CLASS_DIST.KEEP_CHECKPOINTS "
    "SEMISUPNET.TEACHER_UPDATE_ITER CLASS_DIST.SELECT_IMAGES CLASS_DIST.LABELLER.ITERATIONS "
    "CLASS_DIST.LABELLER.IMAGES",
}


def _defaults() -> CfgNode:
    cfg = get_cfg()
    add_class_dist_config(cfg)
    return cfg


def load_config(file: str | Path = "", overrides: Sequence[Any] = ()) -> CfgNode:
    """The defaults, then `file`, then `overrides`: KEY, VALUE, KEY, VALUE, …

    A file of Adaptive Teacher's gets that project's defaults, and is put into our settings.
    """
    if len(overrides) % 2:
        raise UserError(f"Settings come in KEY VALUE pairs, and {overrides[-1]!r} has no partner.")
    cfg, given = _defaults(), dict(zip(overrides[::2], overrides[1::2], strict=True))
    written = _read(file) if file else {}
    imported = adaptive_teacher.wrote(written | given)
    merge(cfg, adaptive_teacher.DEFAULTS if imported else {})
    merge(cfg, written, str(file))
    merge(cfg, given, "the command line")
    if imported:
        merge(cfg, adaptive_teacher.translation(flatten(cfg), stated=written | given))
    return cfg


def _read(file: str | Path) -> dict[str, Any]:
    # Not merge_from_file, which runs any Python that the YAML holds.
    with reading(file):
        return flatten(CfgNode.load_yaml_with_base(str(file), allow_unsafe=False))


def merge(cfg: CfgNode, settings: Mapping[str, Any], origin: str = "the recipe") -> None:
    known = flatten(cfg)
    for key, value in settings.items():
        if key not in known:
            near = difflib.get_close_matches(key.upper(), known, n=1, cutoff=0.75)
            hint = f" Did you mean {near[0]}?" if near else ""
            raise UserError(f"{key}, in {origin}, is not a setting.{hint}")
        *parents, leaf = key.split(".")
        node = cfg
        for parent in parents:
            node = node[parent]
        node[leaf] = _like(known[key], value, f"{key}, in {origin},")


def _like(default: Any, value: Any, where: str) -> Any:
    """`value` in the type of `default`: 2 for 2.0, or one name for a list of them."""
    if isinstance(default, str) and isinstance(value, str | Path | bool):
        return str(value).lower() if isinstance(value, bool) else str(value)
    if isinstance(value, str):
        try:
            value = ast.literal_eval(value.title() if isinstance(default, bool) else value)
        except (ValueError, SyntaxError):
            if isinstance(default, tuple | list) and value.startswith(("(", "[")):
                raise UserError(f"{where} needs quotes around each name: {value}") from None
    if isinstance(default, tuple | list):
        items = value if isinstance(value, tuple | list) else [value]
        return type(default)(str(item) if isinstance(item, Path) else item for item in items)
    if isinstance(default, float) and type(value) is int:
        return float(value)
    if default is not None and value is not None and type(value) is not type(default):
        raise UserError(f"{where} takes a value like {default!r}, not {value!r}.")
    return value


def resolved(cfg: CfgNode) -> CfgNode:
    """A checked copy of `cfg` that is open to change, with the device and the parts filled in."""
    cfg = cfg.clone()
    cfg.defrost()
    stock = flatten(cfg)
    if stock["MODEL.META_ARCHITECTURE"] == adaptive_teacher.ARCHITECTURE:  # By merge_from_file.
        defaults = flatten(_defaults())
        stated = {key: value for key, value in stock.items() if value != defaults.get(key)}
        merge(cfg, adaptive_teacher.translation(stock, stated))
        stock = flatten(cfg)
    merge(cfg, {key: ours.get(stock[key], stock[key]) for key, ours in _OUR_PARTS.items()})
    cfg.DATASETS.TRAIN_LABEL = cfg.DATASETS.TRAIN_LABEL or cfg.DATASETS.TRAIN
    for key in ("IMG_PER_BATCH_LABEL", "IMG_PER_BATCH_UNLABEL"):
        if cfg.SOLVER[key] < 1:
            cfg.SOLVER[key] = cfg.SOLVER.IMS_PER_BATCH
    if cfg.MODEL.DEVICE == "auto":
        cfg.MODEL.DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
    elif cfg.MODEL.DEVICE.startswith("cuda") and not torch.cuda.is_available():
        raise UserError("MODEL.DEVICE asks for CUDA, and there is none. Use MODEL.DEVICE cpu.")
    _check(flatten(cfg))
    check_video_config(cfg)
    return cfg


def _check(values: dict[str, Any]) -> None:
    parts = {key: sorted(set(ours.values())) for key, ours in _OUR_PARTS.items()}
    backbones = {"MODEL.BACKBONE.NAME": [name for name, _ in BACKBONE_REGISTRY]}
    for key, choices in {**_CHOICES, **parts, **backbones}.items():
        if values[key] not in choices:
            allowed = " or ".join(map(repr, choices))
            raise UserError(f"{key} is {values[key]!r}; class-dist supports {allowed}.")
    for (low, high), keys in _RANGES.items():
        for key in keys.split():
            if values[key] is None or not low <= values[key] <= high:
                raise UserError(f"{key} is {values[key]}; it must lie in [{low}, {high}].")
    for key in ("CLASS_DIST.RENAME", "CLASS_DIST.PROMPTS"):
        if not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in values[key]):
            raise UserError(f'{key} takes pairs, as in [["pedestrian", "person"]].')
    if len(values["CLASS_DIST.ERASE"]) != 3:
        raise UserError(f"CLASS_DIST.ERASE takes 3 numbers, not {values['CLASS_DIST.ERASE']}.")
    sides = values["CLASS_DIST.STRONG_LONG_SIDE"]
    if sides and not (len(sides) == 2 and 32 <= sides[0] <= sides[1]):
        raise UserError("CLASS_DIST.STRONG_LONG_SIDE is a rising range that starts at 32 or more.")
    two_stage = values["SOLVER.LR_SCHEDULER_NAME"] == "WarmupTwoStageMultiStepLR"
    if two_stage and len(values["SOLVER.FACTOR_LIST"]) != len(values["SOLVER.STEPS"]) + 1:
        raise UserError("SOLVER.FACTOR_LIST takes one number more than SOLVER.STEPS has.")
    adapts = values["SEMISUPNET.BURN_UP_STEP"] < values["SOLVER.MAX_ITER"]
    if adapts and values["SEMISUPNET.DIS_TYPE"] and values["CLASS_DIST.SOURCE_VIEWS"] != "both":
        raise UserError(
            "The discriminator (SEMISUPNET.DIS_TYPE) compares weak views, so it needs "
            "CLASS_DIST.SOURCE_VIEWS both."
        )


def check_batches(cfg: CfgNode) -> None:
    processes = comm.get_world_size()
    for key in ("IMG_PER_BATCH_LABEL", "IMG_PER_BATCH_UNLABEL"):
        if cfg.SOLVER[key] % processes:
            raise UserError(f"SOLVER.{key} does not divide among {processes} processes.")
