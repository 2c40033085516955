"""What video adds to a run. The tracking library is imported only by runs that use it."""

import logging
from contextlib import suppress
from pathlib import Path

from detectron2.config import CfgNode
from detectron2.engine import HookBase
from detectron2.evaluation import DatasetEvaluator, DatasetEvaluators
from detectron2.utils import comm
from detectron2.utils.events import get_event_storage

from class_dist.data.dataset import Dataset
from class_dist.engine.hooks.base import Hook
from class_dist.errors import UserError
from class_dist.video.settings import ADDED, Tracker, detections_folder, write_record

logger = logging.getLogger(__name__)


def with_tracking(
    cfg: CfgNode, dataset: Dataset, evaluator: DatasetEvaluator, results: Path
) -> DatasetEvaluator:
    """`evaluator`, and for clips the tracking metrics too."""
    if not dataset.clips:
        return evaluator
    from class_dist.video.evaluator import TrackingEvaluator

    own, folder = cfg.CLASS_DIST, None
    with suppress(AssertionError):  # How Detectron2 says that no training is under way.
        folder = detections_folder(Path(cfg.OUTPUT_DIR), get_event_storage().iter) / results.stem
    try:
        tracking = TrackingEvaluator(
            dataset, None, Tracker.from_config(cfg), own.COUNTING_LINE, dict(own.RENAME), folder
        )
    except UserError as error:  # Boxes may be sound where their ids are not.
        logger.warning("No tracking metrics: %s", error)
        return evaluator
    return DatasetEvaluators([evaluator, tracking])


def video_hooks(cfg: CfgNode) -> list[HookBase]:
    hooks: list[HookBase] = [_ListAdded()] if cfg.CLASS_DIST.ADD.COUNT else []
    if cfg.CLASS_DIST.TARGET_LABELS == "once":
        from class_dist.video.once import LabelOnce

        hooks.append(LabelOnce())
    return hooks


class _ListAdded(Hook):
    """Records which labelled target images joined the source."""

    def before_train(self) -> None:
        if (added := self.trainer.data.added) and comm.is_main_process():
            clips = [
                {"name": clip.name, "frames": [record["frame"] for record in records]}
                for clip, records in added.by_clip()
            ]
            images = [record["file_name"] for record in added.records if "clip" not in record]
            content = {"frames": len(added.records), "clips": clips, "images": images}
            write_record(self.trainer.folder.path / ADDED, content)
