"""How long a run will take, from timing its own network on its own images."""

import copy
from collections.abc import Callable
from time import perf_counter

import torch
from detectron2.utils.events import EventStorage

from class_dist.data.views import Views
from class_dist.engine.candidates import is_candidate
from class_dist.engine.scoring import detect_quickly
from class_dist.engine.trainer import ClassDistTrainer


def forecast_seconds(trainer: ClassDistTrainer) -> float:
    cfg, data = trainer.cfg, trainer.data
    model, views = copy.deepcopy(trainer.model), Views.from_config(cfg)

    def seconds_per_image(step: Callable[[dict], object]) -> float:
        times = []
        for index in range(9):
            began = perf_counter()
            step(data.source.records[index % len(data.source.records)])
            if model.device.type == "cuda":
                torch.cuda.synchronize()
            times.append(perf_counter() - began)
        return sorted(times)[len(times) // 2]

    with EventStorage():
        learn = seconds_per_image(lambda r: sum(model([views.strong(r)]).values()).backward())
    with torch.no_grad():
        detect = seconds_per_image(lambda r: model.eval()([views.test(r)]))
    label = seconds_per_image(lambda r: detect_quickly(model, views.test(r)))

    own, left = cfg.CLASS_DIST, trainer.max_iter - trainer.done
    seconds = left * cfg.SOLVER.IMG_PER_BATCH_LABEL * learn
    candidates = sum(is_candidate(cfg, done) for done in range(trainer.done, trainer.max_iter + 1))
    if data.target:
        adapting = max(0, min(left, trainer.max_iter - trainer.burn_in))
        passes = adapting / own.THRESHOLD_PERIOD if own.THRESHOLD_SCORES == "pass" else 1
        images = adapting * cfg.SOLVER.IMG_PER_BATCH_UNLABEL
        seconds += images * learn
        images += passes * min(own.THRESHOLD_IMAGES, len(data.target.records))
        images += candidates * 2 * min(own.SELECT_IMAGES, len(data.target.records))
        seconds += images * label
    # The detector at each candidate; and the student too at the end and at every period.
    passes = candidates + 1 + (left / cfg.TEST.EVAL_PERIOD if cfg.TEST.EVAL_PERIOD else 0)
    return seconds + passes * sum(len(d.records) for d in data.scored.values()) * detect
