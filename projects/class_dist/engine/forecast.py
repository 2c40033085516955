"""How long a run will take, from timing its own network on its own images."""

import copy
from collections.abc import Callable
from time import perf_counter

import torch
from detectron2.utils.events import EventStorage

from class_dist.data.views import Views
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

    left = trainer.max_iter - trainer.done
    seconds = left * cfg.SOLVER.IMG_PER_BATCH_LABEL * learn
    if data.target:
        adapting = max(0, min(left, trainer.max_iter - trainer.burn_in))
        rescored = min(cfg.CLASS_DIST.THRESHOLD_IMAGES, len(data.target.records))
        seconds += adapting * cfg.SOLVER.IMG_PER_BATCH_UNLABEL * (learn + detect)
        seconds += adapting / cfg.CLASS_DIST.THRESHOLD_PERIOD * rescored * detect
    # The student after burn-in, then both models at the end and at every period.
    passes = 3 + (2 * left / cfg.TEST.EVAL_PERIOD if cfg.TEST.EVAL_PERIOD else 0)
    return seconds + passes * sum(len(d.records) for d in data.scored.values()) * detect
