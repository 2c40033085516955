"""The optimiser and its learning rate."""

import bisect
import math

import torch
from detectron2.config import CfgNode
from detectron2.solver.build import get_default_optimizer_params, maybe_add_gradient_clipping

from class_dist.engine.muon import Muon


def build_optimizer(cfg: CfgNode, model: torch.nn.Module) -> torch.optim.Optimizer:
    solver = cfg.SOLVER
    groups = get_default_optimizer_params(
        model,
        base_lr=solver.BASE_LR,
        weight_decay_norm=solver.WEIGHT_DECAY_NORM,
        bias_lr_factor=solver.BIAS_LR_FACTOR,
        weight_decay_bias=solver.WEIGHT_DECAY_BIAS,
    )
    shared = {"lr": solver.BASE_LR, "weight_decay": solver.WEIGHT_DECAY, "fused": True}
    if adaptive := {"adamw": torch.optim.AdamW, "muon": Muon}.get(cfg.CLASS_DIST.OPTIMIZER):
        return maybe_add_gradient_clipping(cfg, adaptive)(groups, **shared)
    sgd = maybe_add_gradient_clipping(cfg, torch.optim.SGD)
    return sgd(groups, momentum=solver.MOMENTUM, nesterov=solver.NESTEROV, **shared)


def rate_factor(solver: CfgNode, iteration: int, restart: int) -> float:
    """Detectron2's schedule. At `restart` the warm-up begins again, and so does a cosine.

    It keeps no state, so a resumed or lengthened run needs none.
    """
    end = solver.MAX_ITER
    phase = range(restart, end) if iteration >= restart else range(min(restart, end))
    done = iteration - phase.start
    if solver.LR_SCHEDULER_NAME == "WarmupCosineLR":
        factor = (1 + math.cos(math.pi * done / len(phase))) / 2
    else:
        stage = bisect.bisect_right(sorted(solver.STEPS), iteration)
        listed = solver.LR_SCHEDULER_NAME == "WarmupTwoStageMultiStepLR"
        factor = solver.FACTOR_LIST[stage] if listed else solver.GAMMA**stage
    if done < solver.WARMUP_ITERS:
        progress = done / solver.WARMUP_ITERS if solver.WARMUP_METHOD == "linear" else 0
        factor *= solver.WARMUP_FACTOR + (1 - solver.WARMUP_FACTOR) * progress
    return factor
