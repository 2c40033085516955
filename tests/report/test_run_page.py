import base64
import json
import re
import shutil

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from class_dist import UserError, train, write_report
from class_dist.evaluation.average_precision import Detections
from class_dist.evaluation.label_quality import JudgedSnapshot
from class_dist.pseudo_labels.snapshots import Snapshot
from runs import metrics, tiny


def plotted(page):
    figures = re.findall(r"svg\+xml;base64,([^\"]+)", page)
    return "".join(base64.b64decode(figure).decode() for figure in figures)


def test_a_run_writes_its_page(cli, scenes, tmp_path):
    odd = "<b>$x^$"
    changes = {"CLASS_DIST.REPORT": True, "CLASS_DIST.RENAME": [["car", odd]]}
    scores = train(tiny(scenes, tmp_path, changes))
    page = (tmp_path / "report.html").read_text()
    assert re.search(rf"<h1>[^<]* to {scores['bbox/AP50']:.1f}", page)
    assert "<b>" not in page and "&lt;b&gt;$x^$" in page
    assert set(re.findall(r'src="(\w+):', page)) == {"data"}
    assert page.count("image/jpeg") == 2 and "Diagnosis" not in page
    assert all(title in plotted(page) for title in ("Class ratios", "Thresholds", "Target losses"))

    assert cli("report", tmp_path, "--truth", scenes / "dusk.json")[0] == 0
    figures = plotted((tmp_path / "report.html").read_text())
    assert all(title in figures for title in ("F1", "Accuracy of", "KL from"))
    with pytest.raises(UserError, match="no labels"):
        write_report(tmp_path, truth=scenes / "dusk")


def test_a_page_needs_no_data(scenes, finished_run, tmp_path):
    run = shutil.copytree(finished_run, tmp_path / "run")
    for file in [*run.glob("pseudo_labels/*"), run / "config.yaml"]:
        file.write_text(file.read_text().replace(json.dumps(str(scenes))[1:-1], "/gone"))
    write_report(run)
    assert "Thresholds" in plotted((run / "report.html").read_text())


def test_tensorboard_has_the_metrics(finished_run):
    (event,) = EventAccumulator(str(finished_run)).Reload().Scalars("bbox/AP50")
    assert (event.step, event.value) == (6, pytest.approx(metrics(finished_run)[-1]["bbox/AP50"]))


def test_label_quality():
    boxes = np.array([[0, 0, 9, 9], [20, 0, 29, 9], [40, 0, 49, 9], [60, 0, 69, 9]], float)
    truth = [{"bbox": boxes[i], "category_id": 0, "iscrowd": i == 2} for i in (0, 2, 3)]
    found = Detections(boxes, np.array([0.9, 0.8, 0.7, 0.2]), np.zeros(4, int))
    snapshot = Snapshot(0, np.array([0.5]), np.array([0.85]), {"a": found, "unknown": found})
    judged = JudgedSnapshot(snapshot, {"a": {"annotations": truth}})
    assert judged.quality(snapshot.keep) == {"precision": 0.5, "recall": 0.5, "F1": 0.5}
    assert judged.quality(snapshot.reliable)["precision"] == 1
    assert list(judged.f1_by_mean_score(np.ones(1)).values()) == pytest.approx(
        [2 / 3, 0.5, 0.5, 0.8]
    )
