import json
import subprocess
import sys

import numpy as np
import pytest

from class_dist import Detector, export, train
from runs import tiny

PLAIN = """
import json, sys, cv2
from detectron2.config import get_cfg
from detectron2.engine import DefaultPredictor
cfg = get_cfg()
cfg.merge_from_file(sys.argv[1])
found = DefaultPredictor(cfg)(cv2.imread(sys.argv[2]))["instances"]
print(json.dumps([found.pred_boxes.tensor.tolist(), found.scores.tolist()]))
"""
VGG = {
    "MODEL.BACKBONE.NAME": "build_vgg16_backbone",
    "MODEL.ANCHOR_GENERATOR.SIZES": [[16, 32]],
    "MODEL.RPN.IN_FEATURES": ["vgg4"],
    "MODEL.ROI_HEADS.IN_FEATURES": ["vgg4"],
    "SOLVER.MAX_ITER": 1,
    "DATASETS.TEST": (),
}


@pytest.mark.parametrize("backbone", ["resnet18", "vgg16"])
def test_default_predictor_gives_the_same_detections(scenes, finished_run, tmp_path, backbone):
    run = finished_run if backbone == "resnet18" else tmp_path / "run"
    if backbone == "vgg16":
        train(tiny(scenes, run, VGG))
    result, image = export(run, tmp_path / "plain"), min((scenes / "test").iterdir())
    assert result["classes"] == ["tree", "house", "car"]
    assert bool(result["needs"]) == (backbone == "vgg16")
    script = f"import {result['needs'] or 'sys'}{PLAIN}"
    output = subprocess.check_output([sys.executable, "-c", script, result["config"], image])
    (boxes, scores), ours = json.loads(output), Detector(run)(image)
    np.testing.assert_allclose(scores, ours.scores, atol=1e-4)
    # Scores that differ only by rounding may swap places.
    assert np.abs(ours.boxes[:, None] - boxes).max(axis=2).min(axis=1).max() < 0.05
