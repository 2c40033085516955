import csv
import json

import numpy as np
import pytest
import yaml

from class_dist import UserError, compare
from class_dist.evaluation.average_precision import score_matches
from class_dist.evaluation.matches import Matches, write_matches


def run(folder, found, seed=0, labels="pseudo", data="night", name="car", done=10):
    """A run whose detector finds the one object in each of the first `found` of 100 images."""
    folder.mkdir(parents=True)
    settings = {"SEED": seed, "SOLVER": {"MAX_ITER": 10}, "SEMISUPNET": {"BURN_UP_STEP": 5}}
    settings["CLASS_DIST"] = {"FORMAT_VERSION": 1, "TARGET_LABELS": labels}
    (folder / "config.yaml").write_text(yaml.safe_dump(settings))
    rows = np.arange(found), np.zeros(found, int), np.ones(found, bool)
    matches = Matches(*rows, np.ones((100, 1), int), [name], data)
    write_matches(folder / "inference/latest/test_teacher.npz", matches)
    row = {f"bbox/{key}": value for key, value in score_matches(matches).items()}
    row |= {"iteration": done - 1, "train_seconds": 120} | {labels: 1}
    (folder / "metrics.json").write_text(json.dumps(row) + "\n")
    return folder


def test_seeds_differences_and_intervals(tmp_path):
    run(tmp_path / "ours/seed_0", 48)
    run(tmp_path / "ours/seed_1", 52, seed=1)
    run(tmp_path / "source/seed_0", 40, labels="none")
    run(tmp_path / "upper/seed_0", 80, labels="supervised")
    result = compare([tmp_path])
    ours, source, upper = result["rows"]
    assert (result["baseline"], result["warnings"]) == ("source", [])
    assert (ours["name"], ours["AP50"], ours["difference"]) == ("ours", 50, pytest.approx(10))
    assert (ours["spread"], ours["recovered"]) == pytest.approx((8**0.5, 25))
    assert (source["difference"], upper["mark"], ours["seconds"]) == (None, "supervised", 120)
    # 40 of 100 paired images differ: a binomial's interval. Unpaired, it would be ±12.4.
    assert upper["interval"] == pytest.approx([40 - 9.6, 40 + 9.6], abs=1.2)
    assert list(result["settings"]) == ["CLASS_DIST.TARGET_LABELS"]
    assert compare([tmp_path], baseline="upper")["rows"][0]["difference"] == pytest.approx(-30)


def test_the_score_is_plotted_against_time(tmp_path):
    for seed, (found, seconds) in enumerate([(48, 50), (52, 70)]):
        metrics = run(tmp_path / f"ours/seed_{seed}", found, seed) / "metrics.json"
        early = {"iteration": 4, "bbox_student/AP50": 20 + 2 * seed, "train_seconds": seconds}
        metrics.write_text(f"{json.dumps(early)}\n{metrics.read_text()}")
    (row,) = compare([tmp_path], output=[tmp_path / "page.html"])["rows"]
    assert row["curve"] == [(60, 21), (120, 50)]
    assert "against its training time" in (tmp_path / "page.html").read_text()


def test_runs_that_cannot_be_compared_are_flagged(tmp_path):
    runs = [
        run(tmp_path / "a", 40),
        run(tmp_path / "b", 50, data="day"),
        run(tmp_path / "c", 9, done=8),
    ]
    result = compare(runs)
    assert [row["name"] for row in result["rows"]] == ["a", "b", "c"]
    assert result["rows"][1]["difference"] is None
    assert "b was scored on other images" in result["warnings"][0]
    assert "after 8 of its 10" in result["warnings"][1]
    with pytest.raises(UserError, match="not a run folder"):
        compare([tmp_path / "absent"])


def test_an_adaptive_teacher_folder(tmp_path):
    theirs = tmp_path / "theirs"
    theirs.mkdir()
    own = "SEMISUPNET: {Trainer: ateacher, BURN_UP_STEP: 4}\nSOLVER: {MAX_ITER: 10}\n"
    (theirs / "config.yaml").write_text(own)
    rows = [
        {"iteration": 3, "bbox/AP50": 0, "bbox_student/AP50": 20, "time": 1},
        {"iteration": 7, "bbox/AP50": 31, "bbox/APs": 9, "bbox/APl": float("nan"), "time": 2},
    ]
    (theirs / "metrics.json").write_text("".join(json.dumps(row) + "\n" for row in rows))
    result = compare([run(tmp_path / "ours", 40), theirs])
    row = result["rows"][1]
    assert (row["AP50"], row["seconds"], row["difference"]) == (31, 12, None)
    assert "computed differently for theirs (COCO" in result["warnings"][0]
    (theirs / "metrics.json").write_text(json.dumps(rows[0]) + "\n")
    assert compare([theirs])["rows"][0]["AP50"] == 20  # Not its untrained teacher's 0.


def test_names_stay_text_in_every_format(cli, tmp_path):
    odd = "=<b>$x|_{"
    runs = [run(tmp_path / odd, 40, name=odd), run(tmp_path / "[b]", 50, labels="none", name=odd)]
    files = {suffix: tmp_path / f"table.{suffix}" for suffix in ("html", "md", "csv", "tex")}
    status, output, _ = cli("compare", *runs, *(f"--output={file}" for file in files.values()))
    assert status == 0 and odd in output and "-10.0" in output
    texts = {suffix: file.read_text() for suffix, file in files.items()}
    assert "<b>" not in texts["html"] and "=&lt;b&gt;" in texts["html"]
    assert r"=\<b\>\$x\|\_{" in texts["md"]
    assert r"\$x|\_\{" in texts["tex"] and "{}[b]" in texts["tex"]
    row = next(csv.DictReader(texts["csv"].splitlines()))
    assert (row["name"], float(row["difference"])) == (f"'{odd}", pytest.approx(-10))
    assert cli("compare", *runs, "--output", runs[0] / "metrics.json")[0] == 2
