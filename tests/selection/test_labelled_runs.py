from pathlib import Path

import pytest

from class_dist.experiments.records import RunRecord
from class_dist.selection.verdict import verdict


@pytest.mark.parametrize(
    "labels, last, chosen, word",
    [
        ("labeller", 73, 9, "unclear"),
        ("pseudo", 73, 5, "likely hurt"),
        ("labeller", 60, 5, "likely hurt"),
        ("labeller", 79, 9, "likely helped"),
    ],
)
def test_burn_in_needs_a_clear_lead_over_a_labellers_student(labels, last, chosen, word):
    settings = {"SOLVER.MAX_ITER": 9, "SEMISUPNET.BURN_UP_STEP": 5}
    settings |= {"CLASS_DIST.TARGET_LABELS": labels, "CLASS_DIST.SELECT": "label_free"}
    rows = {done: {"select/label_free": s, "select/noise": 2} for done, s in [(5, 76), (9, last)]}
    run = RunRecord(Path(), settings, rows)
    assert (run.chosen[0], verdict(run).word) == (chosen, word)
