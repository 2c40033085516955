"""The settings for video, for labelling the target once, and for adding target labels."""

from dataclasses import asdict

from detectron2.config import CfgNode

from class_dist.errors import UserError
from class_dist.video.counting import Line
from class_dist.video.settings import METRICS, Tracker


def add_video_config(cfg: CfgNode) -> None:
    own = cfg.CLASS_DIST

    # SCORE, IOU, MAX_GAP, MIN_HITS and FILL, which video/settings.py explains. They serve scoring
    # on clips, refining labels, and `class-dist track` with this run.
    own.TRACKER = CfgNode({name.upper(): value for name, value in asdict(Tracker()).items()})
    own.COUNTING_LINE = "x=0.5"  # Or y=0.5, or x0,y0,x1,y1: fractions of the frame.

    # With TARGET_LABELS "once", the detector that ends burn-in labels the target at this score.
    own.ONCE = CfgNode()
    own.ONCE.SCORE = 0.5  # α in Kay et al.
    own.ONCE.REFINE = False  # Link those labels into tracks, and take the tracks' boxes.
    own.ONCE.TUNE_TO = "MOTA"  # First tune that tracker on any clips in DATASETS.VAL; "" not to.

    # Incremental supervision: labelled target data that joins the source from the first iteration.
    # For one SEED, a larger COUNT keeps what a smaller one chose.
    own.ADD = CfgNode()
    own.ADD.COUNT = 0
    own.ADD.UNIT = "clips"  # Or "images".
    own.ADD.FROM = ()  # The labelled data to choose from. If empty, DATASETS.TRAIN_UNLABEL.
    own.ADD.CLIP_FRAMES = 300  # A longer clip is cut into clips of this length. 0 not to cut.


def check_video_config(cfg: CfgNode) -> None:
    own = cfg.CLASS_DIST
    Tracker.from_config(cfg)
    Line.parse(own.COUNTING_LINE)
    for key, value, allowed, wanted in [
        ("ONCE.SCORE", own.ONCE.SCORE, 0 <= own.ONCE.SCORE <= 1, "in [0, 1]"),
        ("ONCE.TUNE_TO", own.ONCE.TUNE_TO, own.ONCE.TUNE_TO in ("", *METRICS), f"in {METRICS}"),
        ("ADD.COUNT", own.ADD.COUNT, own.ADD.COUNT >= 0, "0 or more"),
        ("ADD.UNIT", own.ADD.UNIT, own.ADD.UNIT in ("clips", "images"), "clips or images"),
        ("ADD.CLIP_FRAMES", own.ADD.CLIP_FRAMES, own.ADD.CLIP_FRAMES >= 0, "0 or more"),
    ]:
        if not allowed:
            raise UserError(f"CLASS_DIST.{key} is {value!r}; it must be {wanted}.")
