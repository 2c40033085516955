"""Prediction against a DefaultPredictor loop, and mAP50 against Detectron2's VOC evaluator."""

import argparse
import json
import tempfile
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ElementTree, SubElement

import cv2
import numpy as np
import torch
from detectron2.config import get_cfg
from detectron2.data import MetadataCatalog
from detectron2.engine import DefaultPredictor
from detectron2.evaluation import DatasetEvaluator, PascalVOCDetectionEvaluator
from detectron2.structures import Boxes, Instances
from timing import in_turns, write_images

import class_dist
from class_dist.cli.reporting import quiet_dependencies
from class_dist.data.dataset import Dataset

CLASSES = ["car", "person", "truck", "bus"]


def prediction(run: Path, folder: Path, images: int, size: tuple[int, int]) -> dict[str, Any]:
    """Both sides load the same detector, and end with every detection in a JSON file."""
    write_images(folder / "images", images, size)
    cfg = get_cfg()
    cfg.merge_from_file(class_dist.export(run, folder / "plain")["config"])
    if cfg.MODEL.RESNETS.DEPTH == 18:  # Spare the baseline the stages that export pads it with.
        cfg.MODEL.WEIGHTS, weights = "", torch.load(cfg.MODEL.WEIGHTS)["model"]

    def loop() -> None:
        predictor = DefaultPredictor(cfg)
        rows: list[Any] = []
        if not cfg.MODEL.WEIGHTS:
            predictor.model.load_state_dict(weights)
            _drop_unused_stages(predictor.model.backbone)
        for file in sorted((folder / "images").iterdir()):
            found = predictor(cv2.imread(str(file)))["instances"].to("cpu")
            columns = found.pred_boxes.tensor, found.scores, found.pred_classes
            rows += zip(*(column.tolist() for column in columns), strict=True)
        (folder / "loop.json").write_text(json.dumps(rows))

    ours = partial(class_dist.predict, run, folder / "images", output=folder / "ours.json")
    seconds = in_turns({"loop": loop, "predict": ours, "fast": partial(ours, fast=True)})
    speedups = {f"{k} speedup": round(seconds["loop"] / seconds[k], 2) for k in ("predict", "fast")}
    return speedups | seconds


def _drop_unused_stages(fpn: Any) -> None:
    fpn.top_block, fpn._out_features = None, fpn._out_features[:-2]
    resnet = fpn.bottom_up
    resnet.stages, resnet.stage_names = resnet.stages[:-1], resnet.stage_names[:-1]


def _write_voc(folder: Path, boxes: np.ndarray, classes: np.ndarray) -> None:
    for part in ("Annotations", "ImageSets/Main"):
        (folder / part).mkdir(parents=True)
    (folder / "ImageSets/Main/test.txt").write_text("\n".join(map(str, range(len(boxes)))))
    for image, labels in enumerate(zip(boxes, classes, strict=True)):
        root = Element("annotation")
        for box, index in zip(*labels, strict=True):
            node, tags = SubElement(root, "object"), ("name", "pose", "truncated", "difficult")
            for tag, text in zip(tags, (CLASSES[index], "", "0", "0"), strict=True):
                SubElement(node, tag).text = text
            corners = SubElement(node, "bndbox")
            for tag, value in zip(
                ("xmin", "ymin", "xmax", "ymax"), box + [1, 1, 0, 0], strict=True
            ):
                SubElement(corners, tag).text = str(value)
        ElementTree(root).write(folder / f"Annotations/{image}.xml")


def scoring(folder: Path, images: int) -> dict[str, Any]:
    """100 detections and 10 objects an image, from `process` to the result of `evaluate`."""
    random = np.random.default_rng(0)
    corners = random.integers(0, 500, (images, 10, 2))
    boxes = np.concatenate([corners, corners + random.integers(20, 120, corners.shape)], axis=2)
    classes = random.integers(len(CLASSES), size=(images, 10))
    _write_voc(folder, boxes, classes)
    MetadataCatalog.get(str(folder)).set(
        dirname=folder, split="test", thing_classes=CLASSES, year=2012
    )
    records, outputs = [], []
    for image in range(images):
        labels = zip(boxes[image].tolist(), classes[image].tolist(), strict=True)
        annotations = [{"bbox": box, "category_id": index, "iscrowd": 0} for box, index in labels]
        records.append({"image_id": image, "file_name": f"{image}.jpg", "annotations": annotations})
        near = np.repeat(boxes[image], 10, axis=0) + random.normal(0, 12, (100, 4)).round(1)
        found = Instances((640, 640), pred_boxes=Boxes(near), scores=torch.rand(100))
        found.pred_classes = torch.tensor(np.repeat(classes[image], 10))
        outputs.append({"instances": found})
    dataset, scores = Dataset("generated", "voc", CLASSES, records, labelled=True), {}

    def score(name: str, evaluator: DatasetEvaluator) -> None:
        evaluator.reset()
        for record, output in zip(records, outputs, strict=True):
            evaluator.process([record], [output])
        scores[name] = round(evaluator.evaluate()["bbox"]["AP50"], 2)

    jobs = {
        "ours": lambda: score("ours", class_dist.AP50Evaluator(dataset)),
        "Detectron2": lambda: score("Detectron2", PascalVOCDetectionEvaluator(str(folder))),
    }
    seconds = in_turns(jobs, rounds=1)
    return {"speedup": round(seconds["Detectron2"] / seconds["ours"], 1), "AP50": scores} | seconds


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="*", type=Path, metavar="RUN", help="detectors to time")
    parser.add_argument("--images", type=int, default=200, help="to predict on")
    parser.add_argument("--size", type=int, nargs=2, default=(1280, 720), metavar="PIXELS")
    parser.add_argument("--detections", type=int, nargs="*", default=[5000, 500_000])
    args = parser.parse_args()
    quiet_dependencies()
    results = {}
    with tempfile.TemporaryDirectory() as scratch:
        for number, run in enumerate(args.runs):
            place = Path(scratch, f"run{number}")
            results[f"predict {run}"] = prediction(run, place, args.images, tuple(args.size))
        for count in args.detections:
            results[f"mAP50 of {count}"] = scoring(Path(scratch, str(count)), count // 100)
    print(json.dumps(results, indent=2))
