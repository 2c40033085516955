"""How long a run will take, from timing its own networks on its own images."""

import copy
from collections.abc import Callable
from time import perf_counter
from typing import NamedTuple

import torch
from detectron2.config import CfgNode
from detectron2.utils.events import EventStorage

from class_dist.data.dataset import Record
from class_dist.data.views import Views
from class_dist.engine.candidates import is_candidate
from class_dist.engine.labeller import labeller_config
from class_dist.engine.scoring import detect_quickly
from class_dist.engine.trainer import ClassDistTrainer
from class_dist.modeling.rcnn import ClassDistRCNN

_TIMINGS = 5


class Costs(NamedTuple):
    """Seconds for one image, or for one `update` of the weights."""

    learn: float
    update: float
    detect: float
    label: float


def _costs(cfg: CfgNode, model: ClassDistRCNN, records: list[Record], strong: bool) -> Costs:
    """It spoils the weights of `model`."""
    views, optimizer = Views.from_config(cfg), ClassDistTrainer.build_optimizer(cfg, model)
    view = views.strong if strong else views.weak

    def seconds(step: Callable[[Record], object]) -> float:
        times = []
        for index in range(_TIMINGS):
            began = perf_counter()
            step(records[index % len(records)])
            if model.device.type == "cuda":
                torch.cuda.synchronize()
            times.append(perf_counter() - began)
        return sorted(times)[len(times) // 2]

    def update(record: Record) -> None:
        for weight in model.parameters():
            weight.grad = torch.ones_like(weight) if weight.requires_grad else None
        optimizer.step()

    with EventStorage():
        learn = seconds(lambda r: sum(model.train()([view(r)]).values()).backward())
    with torch.no_grad():
        detect = seconds(lambda r: model.eval()([views.test(r)]))
    label = seconds(lambda r: detect_quickly(model, views.test(r)))
    return Costs(learn, seconds(update), detect, label)


def _labeller_seconds(trainer: ClassDistTrainer, target_images: int) -> float:
    cfg, source = labeller_config(trainer.cfg), trainer.data.source.records
    cfg.MODEL.ROI_HEADS.NUM_CLASSES = len(trainer.data.classes)
    # One image, since training meets its features in the cache. Labelling has to encode.
    costs = _costs(cfg, trainer.build_model(cfg), source[:1], strong=False)
    seen = cfg.SOLVER.MAX_ITER * cfg.SOLVER.IMS_PER_BATCH
    encoded = min(seen, len(source), cfg.CLASS_DIST.LABELLER.IMAGES) + target_images
    return seen * costs.learn + cfg.SOLVER.MAX_ITER * costs.update + encoded * costs.label


def forecast_seconds(trainer: ClassDistTrainer) -> float:
    cfg, data = trainer.cfg, trainer.data
    costs = _costs(cfg, copy.deepcopy(trainer.model), data.source.records, strong=True)
    own, left = cfg.CLASS_DIST, trainer.max_iter - trainer.done
    seconds = left * (cfg.SOLVER.IMG_PER_BATCH_LABEL * costs.learn + costs.update)
    candidates = sum(is_candidate(cfg, done) for done in range(trainer.done, trainer.max_iter + 1))
    if data.target:
        adapting = max(0, min(left, trainer.max_iter - trainer.burn_in))
        images, size = adapting * cfg.SOLVER.IMG_PER_BATCH_UNLABEL, len(data.target.records)
        seconds += images * costs.learn
        seconds += candidates * 2 * min(own.SELECT_IMAGES, size) * costs.label
        if own.TARGET_LABELS != "labeller":
            passes = adapting / own.THRESHOLD_PERIOD if own.THRESHOLD_SCORES == "pass" else 1
            seconds += (images + passes * min(own.THRESHOLD_IMAGES, size)) * costs.label
        elif adapting and trainer.done <= trainer.burn_in:
            seconds += _labeller_seconds(trainer, min(images, size))
    # The detector at each candidate; and the student too at the end and at every period.
    passes = candidates + 1 + (left / cfg.TEST.EVAL_PERIOD if cfg.TEST.EVAL_PERIOD else 0)
    return seconds + passes * sum(len(d.records) for d in data.scored.values()) * costs.detect
