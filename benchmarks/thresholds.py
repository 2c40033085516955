"""How a run's last thresholds, set from the bank, compare with those of a pass over the target."""

import argparse
import json
from pathlib import Path

import numpy as np

from class_dist import Detector, load_dataset
from class_dist.evaluation.average_precision import Detections
from class_dist.experiments.records import RunRecord
from class_dist.pseudo_labels.snapshots import read_snapshots
from class_dist.pseudo_labels.thresholds import RankedScores


def measure(run: Path) -> dict[str, object]:
    record, detector = RunRecord.read(run), Detector(run / "model_final.pth")
    own, ratio = detector.cfg.CLASS_DIST, np.array([*record.ratios["predicted"].values()])

    def thresholds(found: list[Detections]) -> dict[str, float]:
        ranked = RankedScores.of(found, len(ratio), own.MIN_THRESHOLD)
        count = ranked.search_objects_per_image(ratio, own.TAU, own.COUNT_STEP)
        keep = np.round(ranked.thresholds(ratio, count, 1).keep, 2).tolist()
        return dict(zip(detector.classes, keep, strict=True)) | {"objects per image": count}

    bank = read_snapshots(run)[-1].detections
    target = load_dataset(detector.cfg.DATASETS.TRAIN_UNLABEL[0], labels=False)
    others = [r["file_name"] for r in target.records if r["file_name"] not in bank][: len(bank)]
    share = sum(record.series("pseudo/seconds").values()) / (record.seconds or np.nan)
    return {
        "bank": thresholds(list(bank.values())),
        "a pass over the same images": thresholds(list(detector.detect(bank))),
        "a pass over as many others": thresholds(list(detector.detect(others))),
        "updates, in percent of training": round(100 * share, 2),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, metavar="RUN")
    print(json.dumps(measure(parser.parse_args().run), indent=2))
