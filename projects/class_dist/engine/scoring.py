"""Scoring detectors on the test and validation sets."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path

import torch
from detectron2.config import CfgNode
from detectron2.evaluation import DatasetEvaluator
from detectron2.evaluation.evaluator import inference_context
from detectron2.evaluation.testing import flatten_results_dict
from detectron2.modeling.postprocessing import detector_postprocess
from tqdm import tqdm

from class_dist.data.dataset import Dataset, Record
from class_dist.data.loaders import inference_batches
from class_dist.data.views import Views
from class_dist.engine.run_folder import results_stem
from class_dist.evaluation.average_precision import Detections
from class_dist.evaluation.evaluator import as_detections
from class_dist.modeling.rcnn import ClassDistRCNN
from class_dist.report.tables import score_table

logger = logging.getLogger(__name__)

Batches = Iterable[list[Record]]
BuildEvaluator = Callable[[CfgNode, Dataset, Path], DatasetEvaluator]
# Adaptive Teacher's names: the teacher's scores are plain `bbox/…`.
SUFFIXES = {"teacher": "", "student": "_student"}


def test_view_batches(cfg: CfgNode, records: list[Record], title: str) -> Iterator[list[Record]]:
    batches = inference_batches(records, Views.from_config(cfg).test, cfg.DATALOADER.NUM_WORKERS)
    yield from tqdm(batches, title, len(records), delay=2, leave=False, disable=None)


@torch.no_grad()
def score_models(
    cfg: CfgNode,
    models: Mapping[str, torch.nn.Module],
    datasets: Mapping[str, Dataset],
    build_evaluator: BuildEvaluator,
    folder: Path,
    guard: Callable[[Batches], Batches] = iter,
) -> dict[str, float]:
    """Metrics by name for the "teacher" and "student" among `models`.

    Their detections go to `folder`. `guard` wraps the batches, and may end the pass by raising.
    """
    metrics = {}
    for prefix, dataset in datasets.items():
        stem = results_stem(prefix)
        evaluators = {
            role: build_evaluator(cfg, dataset, folder / f"{stem}_{role}.json") for role in models
        }
        for evaluator in evaluators.values():
            evaluator.reset()
        for batch in guard(test_view_batches(cfg, dataset.records, "Scoring")):
            for role, model in models.items():
                with inference_context(model):
                    evaluators[role].process(batch, model(batch))
        results = {role: evaluator.evaluate() or {} for role, evaluator in evaluators.items()}
        for role, tasks in results.items():
            named = {f"{prefix}{task}{SUFFIXES[role]}": values for task, values in tasks.items()}
            metrics.update(flatten_results_dict(named))
        table = score_table({role: tasks.get("bbox", {}) for role, tasks in results.items()})
        logger.info("AP50 on %s:\n%s", dataset.name, table)
    return metrics


@torch.no_grad()
def detect_quickly(model: ClassDistRCNN, view: Record) -> Detections:
    """In the training precision, and in the pixels of the view's file."""
    (found,) = model.detect(*model.extract([view]))
    return as_detections(detector_postprocess(found, view["height"], view["width"]))
