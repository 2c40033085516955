"""Which checkpoints a run chooses among, and their score on the unlabelled target."""

from collections.abc import Callable
from math import ceil

from detectron2.config import CfgNode
from detectron2.evaluation.evaluator import inference_context
from detectron2.utils import comm
from torch.nn import functional as F

from class_dist.config import ADAPTING
from class_dist.data.loaders import inference_batches
from class_dist.data.views import Views
from class_dist.engine.run_data import RunData
from class_dist.engine.scoring import Batches, detect_quickly
from class_dist.errors import UserError
from class_dist.modeling.rcnn import ClassDistRCNN
from class_dist.selection.stability import noise, stability

_CANDIDATES, _SHORTEST_PERIOD = 5, 50
_OTHER_SCALE = 0.75


def check_selection(cfg: CfgNode) -> None:
    needed = {"realistic": "VAL", "oracle": "TEST"}.get(cfg.CLASS_DIST.SELECT)
    if needed and not cfg.DATASETS[needed]:
        raise UserError(f"CLASS_DIST.SELECT {cfg.CLASS_DIST.SELECT} needs DATASETS.{needed}.")


def is_candidate(cfg: CfgNode, done: int) -> bool:
    own, burn_in, end = cfg.CLASS_DIST, cfg.SEMISUPNET.BURN_UP_STEP, cfg.SOLVER.MAX_ITER
    if done < burn_in or done in (burn_in, end):
        return done >= burn_in
    if period := cfg.TEST.EVAL_PERIOD:
        return done % period == 0
    watched = own.TARGET_LABELS in ADAPTING or own.SELECT in ("realistic", "oracle")
    period = max(_SHORTEST_PERIOD, ceil((end - burn_in) / _CANDIDATES))
    return watched and (done - burn_in) % period == 0


def score_without_labels(
    cfg: CfgNode,
    model: ClassDistRCNN,
    data: RunData,
    guard: Callable[[Batches], Batches] = iter,
) -> dict[str, float]:
    """`select/label_free`, on the same images in every run with this target."""
    assert data.target is not None
    records, views = data.target.records, Views.from_config(cfg)
    sample = records[:: max(1, len(records) // cfg.CLASS_DIST.SELECT_IMAGES)]
    sample, pairs = sample[: cfg.CLASS_DIST.SELECT_IMAGES], []
    with inference_context(model):
        for (view,) in guard(inference_batches(sample, views.test, cfg.DATALOADER.NUM_WORKERS)):
            mirrored = view["image"].flip(2)[None].float()
            smaller = F.interpolate(
                mirrored, scale_factor=_OTHER_SCALE, mode="bilinear", antialias=True
            )
            first, second = (
                detect_quickly(model, view),
                detect_quickly(model, view | {"image": smaller[0]}),
            )
            second.boxes[:, [0, 2]] = view["width"] - second.boxes[:, [2, 0]]
            pairs.append((first, second))
    pairs = [pair for share in comm.all_gather(pairs) for pair in share]
    # The source's counts, since a run's own ratio may be what is wrong with it.
    score = stability(pairs, data.source.counts().mean(axis=0))
    return {"select/label_free": score, "select/noise": noise(len(pairs))}
