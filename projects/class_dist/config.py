"""Every setting that class-dist adds to Detectron2's, with the paper's symbol."""

import logging
from functools import reduce
from operator import getitem

from detectron2.config import CfgNode

from class_dist.adaptive_teacher import UNREAD
from class_dist.data.catalog import register_builtins
from class_dist.modeling import backbones, foundation, rcnn, roi_heads, rpn  # noqa: F401
from class_dist.ratios.embedding import CLIP_WEIGHTS, DINO_WEIGHTS
from class_dist.ratios.estimators import DEFAULT_ESTIMATOR
from class_dist.video.config import add_video_config

logging.getLogger("iopath").setLevel(logging.CRITICAL)  # Its telemetry stub logs a failure.

FORMAT_VERSION = 1
ADAPTING = ("pseudo", "labeller", "once")  # The values of TARGET_LABELS that need no true labels.


def add_class_dist_config(cfg: CfgNode) -> None:
    """Add the keys to `cfg`, with the paper's values, and the built-in datasets to the catalog."""
    register_builtins()

    # Each dataset is a catalog name or a path. DATASETS.TEST is scored and steers nothing.
    cfg.DATASETS.TRAIN_LABEL = ()  # The source. If empty, DATASETS.TRAIN.
    cfg.DATASETS.TRAIN_UNLABEL = ()  # The target. It needs no labels.
    cfg.DATASETS.VAL = ()  # Source validation, scored under val/.
    # The target with its labels, which only the report reads, once training is over. If empty,
    # TRAIN_UNLABEL if that has labels.
    cfg.DATASETS.DIAGNOSE = ()

    # Images in one iteration, over all processes. 0 for SOLVER.IMS_PER_BATCH, which is 16.
    cfg.SOLVER.IMG_PER_BATCH_LABEL = 0
    cfg.SOLVER.IMG_PER_BATCH_UNLABEL = 0

    # With the scheduler "WarmupTwoStageMultiStepLR": the rate's factor between SOLVER.STEPS.
    cfg.SOLVER.FACTOR_LIST = (1,)
    cfg.MODEL.ROI_HEADS.LOSS = "CrossEntropy"  # Or "FocalLoss".

    cfg.SEMISUPNET = CfgNode()
    cfg.SEMISUPNET.BURN_UP_STEP = 4000  # Source-only iterations; SOLVER.MAX_ITER includes them.
    cfg.SEMISUPNET.EMA_KEEP_RATE = 0.9996  # α
    cfg.SEMISUPNET.UNSUP_LOSS_WEIGHT = 2.0  # λ
    cfg.SEMISUPNET.TEACHER_UPDATE_ITER = 1  # Iterations between the teacher's updates.
    cfg.SEMISUPNET.BBOX_THRESHOLD = 0.8  # With CLASS_DIST.THRESHOLDS "fixed".
    cfg.SEMISUPNET.DIS_TYPE = ""  # The feature map for a domain discriminator, if there is one.
    cfg.SEMISUPNET.DIS_LOSS_WEIGHT = 0.1

    # Only for Adaptive Teacher's config files: adaptive_teacher.py.
    cfg.SEMISUPNET.Trainer = ""
    cfg.DATASETS.CROSS_DATASET = True
    cfg.DATALOADER.SUP_PERCENT = 100.0
    cfg.EMAMODEL = CfgNode()
    for key, value in UNREAD.items():
        *parents, leaf = key.split(".")
        reduce(getitem, parents, cfg)[leaf] = value

    cfg.CLASS_DIST = own = CfgNode()
    own.FORMAT_VERSION = FORMAT_VERSION  # Of the config.yaml in a run folder.
    # What the target step learns from: "pseudo" labels, "none" (the source-only baseline), or
    # the target's own labels ("supervised", an upper bound). With "only", the labelled target
    # takes the source's place. With "once", the detector that ends burn-in labels the target:
    # CLASS_DIST.ONCE.
    own.TARGET_LABELS = "pseudo"

    # Classes. Names match whatever their letter case, and RENAME applies first.
    own.RENAME = ()  # (old, new) pairs, for every dataset. Give two the same name to merge them.
    own.DROP = ()
    own.CLASSES = ()  # The classes to detect. If empty, all that have boxes in the source.

    # Per class from a "ratio" and a count, or SEMISUPNET.BBOX_THRESHOLD for all ("fixed").
    own.THRESHOLDS = "ratio"

    # The target's class ratio r: "predicted", "source", the path of a class_ratios.json, or
    # "true", which reads the target's labels and marks the run as oracle.
    own.RATIO = "predicted"
    # Ours, "counted", or the paper's "squared", "merged", "absolute" or "relative".
    own.ESTIMATOR = DEFAULT_ESTIMATOR
    own.PROMPTS = ()  # (class, text) pairs that replace "a photo of {plural}".
    own.CLIP_WEIGHTS = CLIP_WEIGHTS  # A Hugging Face repository or a .safetensors file.
    own.DINO_WEIGHTS = DINO_WEIGHTS  # Likewise. Only "counted" uses it.

    # Objects per target image n_o: "dynamic" (Algorithm 1) or the "source"'s.
    own.COUNT = "dynamic"
    own.TAU = 0.6  # τ: the mean score that the pseudo-labels must keep.
    own.COUNT_STEP = 0.1  # Δn_o
    own.COUNT_CAP = 0.0  # n_o stays within this multiple of the source's. 0 for no cap.

    own.MIN_THRESHOLD = 0.05
    own.THRESHOLD_PERIOD = 500  # Iterations between updates.
    own.THRESHOLD_IMAGES = 10000  # n_u: the most target images scored for one update.
    # Where those scores come from: the "bank" of the teacher's latest labelling, or a "pass" over
    # the target for each update, as in the paper's code.
    own.THRESHOLD_SCORES = "bank"
    own.RELIABLE_FRACTION = 0.2  # The best-scoring share of each class's allowance.

    own.TEMPERATURE = 0.5  # Divides the teacher's logits in the loss on unreliable labels.
    # An unreliable label becomes reliable when the teacher's means over its proposals reach both.
    own.PROMOTE_SCORE = 0.8
    own.PROMOTE_IOU = 0.8

    # With TARGET_LABELS "labeller", a detector on frozen DINOv2 features learns the source, and
    # labels the target once, at the thresholds that the ratio and the count give.
    own.LABELLER = CfgNode()
    own.LABELLER.ITERATIONS = 1000
    own.LABELLER.IMAGES = 500  # Of the source: those richest in objects, and most in rare ones.
    own.LABELLER.ZOOM = 1.5  # DINOv2 sees the test view at this scale.
    # In place of MIN_THRESHOLD. A sure labeller's mean score would stay over τ down to any junk.
    own.LABELLER.MIN_THRESHOLD = 0.2
    own.LABELLER.DOUBT = 0.3  # From this score to its threshold, a detection is not background.
    own.LABELLER.FOLDER = ""  # Where it is trained, or already has been. By default, labeller/.

    own.PSEUDO_BOX_LOSSES = True  # Whether pseudo-labels teach box regression.
    # In "train" mode the teacher labels with batch statistics and training's number of proposals.
    own.TEACHER_MODE = "eval"
    own.RESTART_OPTIMIZER = True  # With its warm-up and any cosine, when burn-in ends.

    # The source's views: "one", which is weak in burn-in and strong after it, or throughout "both"
    # a weak one and a strong one with erasing.
    own.SOURCE_VIEWS = "one"
    # The strong view. INPUT.* describes the weak and test views.
    own.STRONG_LONG_SIDE = (512, 1536)  # A range, in steps of 32. If empty, the weak view's size.
    own.ERASE = (0.7, 0.5, 0.3)  # The chance of each noise erasing.

    # For the VGG-16 and ResNet-18 backbones: "imagenet", a Hugging Face repository, a
    # .safetensors file, or "" for a random start. Detectron2's backbones use MODEL.WEIGHTS.
    own.BACKBONE_WEIGHTS = "imagenet"
    own.BURN_IN_WEIGHTS = ""  # Another run's model_burn_in.pth, to start where its burn-in ended.
    own.OPTIMIZER = "sgd"  # Or "adamw" or "muon".
    # The most images that one process puts through the network at once; gradients accumulate
    # over the rest of its batch. 0 for the whole batch, or on a CPU without batch norm one image.
    own.IMS_PER_PASS = 0
    # Of the backbone and box head in training: "fp32", "bfloat16", or "auto" for bfloat16 where the
    # hardware has it. SOLVER.AMP.ENABLED also asks for bfloat16. Scoring is always in fp32.
    own.PRECISION = "auto"
    own.CPU_KERNELS = True  # Faster convolutions, products and ROIAlign; only rounding differs.
    # Which checkpoint is the run's detector: the "last", or the best by DATASETS.VAL ("realistic"),
    # by the unlabelled target ("label_free"), or by DATASETS.TEST ("oracle", which marks the run).
    # The candidates are the end of burn-in and every TEST.EVAL_PERIOD after it, or if that is 0
    # five points of self-training.
    own.SELECT = "label_free"
    own.SELECT_IMAGES = 150  # Of the target, for the label-free score.
    own.REPORT = True  # Write report.html at the end.
    own.KEEP_CHECKPOINTS = 2  # Periodic ones. The burn-in and final checkpoints always stay.

    add_video_config(cfg)

    cfg.MODEL.META_ARCHITECTURE = "ClassDistRCNN"
    cfg.MODEL.PROPOSAL_GENERATOR.NAME = "ClassDistRPN"
    cfg.MODEL.DEVICE = "auto"  # CUDA where there is one, else the CPU.
    cfg.MODEL.ROI_HEADS.SCORE_THRESH_TEST = 0.001
    cfg.SEED = 0
