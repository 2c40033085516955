import json
import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest
from PIL import Image

import layouts
from class_dist import load_config, load_dataset
from class_dist.cli import train_net
from class_dist.data.dataset import Dataset
from runs import CONFIG, ROOT, settings

SHORT = ["SOLVER.MAX_ITER", "3", "CLASS_DIST.LABELLER.ZOOM", "0.5", "MODEL.DEVICE", "cpu"]


def test_inspect(cli, tmp_path):
    frames = [[("car", 0, 0, 10, 20), ("car", 50, 0, 90, 20)], []]
    folder = layouts.voc_loose(tmp_path / "set", frames)
    layouts.put(folder / "broken.png", "")
    status, output, _ = cli("inspect", folder, "--json", "--draw", tmp_path / "drawn")
    result = json.loads(output)
    assert status == 0 and result["format"] == "voc"
    assert (result["images"], result["boxes"], result["ignored"]) == (2, {"car": 2}, 0)
    assert result["sizes"]["box width"]["max"] == 14
    red, _, blue = Image.open(result["drawn"][0]).getpixel((98, 100))  # The first box's right edge.
    assert red > blue + 80
    assert re.search(r"1 × unreadable image.*broken.png", cli("inspect", folder)[1])
    assert cli("inspect", folder, "--draw", folder)[0] == 2


def test_eval(cli, tmp_path):
    truth = layouts.coco(tmp_path, [[("car", 0, 0, 10, 20)], [("car", 0, 0, 10, 20)]])
    shutil.rmtree(tmp_path / "set")  # Scoring needs no images.
    row = {"image_id": 11, "category_id": 7, "bbox": [1, 0, 10, 20], "score": 0.5}
    results = layouts.put(tmp_path / "results.json", [row])
    assert json.loads(cli("eval", truth, results, "--json")[1]) == {"AP50": 50, "AP50-car": 50}
    assert re.search(r"car +50.0", cli("eval", truth, results)[1])


def test_light_commands_import_no_network_library(tmp_path, finished_run):
    truth, results = layouts.coco(tmp_path, [[("car", 0, 0, 9, 9)]]), tmp_path / "r.json"
    results.write_text("[]")
    script = f"""
import sys
from class_dist.cli.main import main
assert main(["inspect", {str(truth)!r}]) == main(["eval", {str(truth)!r}, {str(results)!r}]) == 0
assert main(["compare", {str(finished_run)!r}]) == 0
assert not {{"torch", "sklearn", "cv2"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    "change, message",
    [
        ({"CLASS_DIST.TUA": 0.5}, "Did you mean CLASS_DIST.TAU"),
        ({"CLASS_DIST.TAU": 60}, "must lie in"),
        ({"SOLVER.MAX_ITER": "many"}, "takes a value like"),
        ({"CLASS_DIST.CLASSES": "[car, bus]"}, "needs quotes"),
        ({"CLASS_DIST.RATIO": "predict"}, "not predicted, source, true or a file"),
        ({"MODEL.MASK_ON": "true"}, "MODEL.MASK_ON is True"),
        ({"MODEL.BACKBONE.NAME": "vgg"}, "build_vgg16_backbone"),
        ({"DATASETS.TRAIN_UNLABEL": "nowhere"}, "nowhere is not a catalog name"),
        ({"DATASETS.TRAIN_UNLABEL": ()}, "TRAIN_UNLABEL is empty"),
        ({"SOLVER.BASE_LR": 1e12}, "diverged"),
    ],
)
def test_a_mistake_gets_one_message_and_status_2(scenes, tmp_path, capsys, change, message):
    assert train_net.main(["--config-file", str(CONFIG), *settings(scenes, tmp_path, change)]) == 2
    errors = capsys.readouterr().err
    assert errors.count("Error:") == 1 and message in errors and "Traceback" not in errors


def test_a_config_file_cannot_run_code_and_means_what_it_says(tmp_path, capsys):
    marker, file = tmp_path / "ran", tmp_path / "config.yaml"
    file.write_text(f"SEED: !!python/object/apply:os.mkdir [{marker}]")
    assert train_net.main(["--config-file", str(file)]) == 2
    assert "config.yaml" in capsys.readouterr().err and not marker.exists()

    file.write_text('CLASS_DIST: {RATIO: true}\nSOLVER: {BASE_LR: 1e-4}\nDATASETS:\n TEST: ("a",)')
    cfg = load_config(file, ["OUTPUT_DIR", "2027"])
    assert (cfg.CLASS_DIST.RATIO, cfg.SOLVER.BASE_LR) == ("true", 0.0001)
    assert (cfg.DATASETS.TEST, cfg.OUTPUT_DIR) == (("a",), "2027")


def write_voc(dataset: Dataset, folder):
    folder.mkdir(parents=True)
    for record in dataset.records:
        image = shutil.copy(record["file_name"], folder)
        boxes = [(dataset.classes[b["category_id"]], *b["bbox"]) for b in record["annotations"]]
        layouts.put((folder / image).with_suffix(".xml"), layouts.voc_xml(boxes, (192, 128)))


def test_the_commands_of_the_own_data_guide(scenes, tmp_path, monkeypatch, capsys):
    from class_dist.cli.main import main

    monkeypatch.chdir(tmp_path)
    write_voc(load_dataset(scenes / "day.json"), tmp_path / "data/summer")
    write_voc(load_dataset(scenes / "test.json"), tmp_path / "data/winter_labelled")
    shutil.copytree(scenes / "dusk", tmp_path / "data/winter")
    guide = (ROOT / "docs/own-data.md").read_text().replace("\\\n", "")
    commands = [shlex.split(line) for line in re.findall(r"^\./run (.*)", guide, re.MULTILINE)]
    assert len(commands) >= 6
    for words in commands:
        if words[0] == "class-dist":
            assert main(words[1:] + SHORT * (words[1] == "adapt")) == 0, words
        else:
            assert words[1] == "train_net.py" and train_net.main(words[2:]) == 0, words
    output, errors = capsys.readouterr()
    assert "Recipe: " in errors and "This will take about" in errors
    assert "before adapting" in output
    assert json.loads((tmp_path / "output/winter/class_ratios.json").read_text())["prompts"]
    assert Image.open(tmp_path / "output/winter/detections.png").width > 1000


def test_the_wheel_runs_the_demo_outside_the_checkout(tmp_path):
    source = tmp_path / "source"
    for name in ("projects", "configs"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("*.egg-info"))
    for name in ("setup.py", "pyproject.toml", "LICENSE"):
        shutil.copy(ROOT / name, source)
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-index", "--no-deps"]
    subprocess.run(
        [*pip, "--no-build-isolation", "--target", tmp_path / "site", source], check=True
    )
    shipped = (tmp_path / "site/class_dist/configs").rglob("*.yaml")
    assert len(list(shipped)) == len(list((ROOT / "configs").rglob("*.yaml")))

    quick = [*SHORT, "SEMISUPNET.BURN_UP_STEP", "2", "CLASS_DIST.RATIO", "source"]
    done = subprocess.run(
        [sys.executable, tmp_path / "site/bin/class-dist", "demo", "--json", *quick],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path / "site")},
        stdout=subprocess.PIPE,
        check=True,
    )
    result = json.loads(done.stdout)
    assert result["output"] == str(tmp_path / "output/demo")
    assert result["before"].keys() == result["after"].keys() >= {"AP50", "AP50-car"}
    assert os.path.exists(result["picture"])
