import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import torch

from class_dist import evaluate
from class_dist.pseudo_labels.snapshots import read_detections
from runs import CONFIG, metrics, same_weights, settings, tiny, train_net_command, weights

os.environ["GLOO_SOCKET_IFNAME"] = "lo"
UNEQUAL = {"SOLVER.IMG_PER_BATCH_LABEL": 4, "SOLVER.IMG_PER_BATCH_UNLABEL": 2}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def test_torchrun_processes_agree_though_one_has_no_pseudo_labels(scenes, tmp_path):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    torchrun += ["--master-addr", "127.0.0.1", "--master-port", str(free_port())]
    script = [Path(__file__).with_name("two_processes.py"), CONFIG]
    subprocess.run(
        [*torchrun, *script, *settings(scenes, tmp_path, UNEQUAL)], check=True, timeout=240
    )

    first, second = (torch.load(tmp_path / f"process{rank}.pth") for rank in (0, 1))
    assert first["labels"] > 0 and second["labels"] == 0
    assert any(name.startswith("modelTeacher.") for name in first["model"])
    assert same_weights(first["model"], second["model"])
    assert first["thresholds"] == second["thresholds"]
    # One process alone makes the same detections, and so the same scores.
    assert first["results"] == second["results"]
    assert evaluate(tiny(scenes, tmp_path)).items() < first["results"].items()
    shared, alone = (
        tmp_path / "inference" / f / "test_teacher.json" for f in ("latest", "model_final")
    )
    assert sorted(shared.read_text()[2:-2].split("}, {")) == sorted(
        alone.read_text()[2:-2].split("}, {")
    )


def test_two_processes_share_the_labellers_work(scenes, tmp_path):
    changes = {"CLASS_DIST.TARGET_LABELS": "labeller", "CLASS_DIST.LABELLER.ITERATIONS": 2}
    changes |= {"CLASS_DIST.LABELLER.ZOOM": 0.5, "CLASS_DIST.OPTIMIZER": "muon"}
    command = train_net_command(scenes, tmp_path, changes, ["--num-gpus", "2"])
    subprocess.run(command, check=True, timeout=240)
    labelled = read_detections(tmp_path / "labeller/detections_2.json")
    assert sorted(map(Path, labelled)) == sorted((scenes / "dusk").iterdir())
    assert any("loss_cls_target" in row for row in metrics(tmp_path))


def test_a_stopped_and_resumed_num_gpus_run_equals_one_on_two_machines(scenes, tmp_path):
    changes = UNEQUAL | {"SOLVER.MAX_ITER": 16}
    machines = ["--num-machines", "2", "--dist-url", f"tcp://127.0.0.1:{free_port()}"]
    processes = [
        subprocess.Popen(
            train_net_command(scenes, tmp_path / "a", changes, [*machines, "--machine-rank", rank])
        )
        for rank in "01"
    ]
    assert [process.wait(240) for process in processes] == [0, 0]

    command = train_net_command(scenes, tmp_path / "b", changes, ["--num-gpus", "2", "--resume"])
    process = subprocess.Popen(command)
    while not (tmp_path / "b" / "model_0000003.pth").exists() and process.poll() is None:
        time.sleep(0.02)
    process.send_signal(signal.SIGTERM)
    assert process.wait(120) == 128 + signal.SIGTERM
    assert not (tmp_path / "b" / "model_final.pth").exists()
    subprocess.run(command, check=True, timeout=240)
    assert same_weights(weights(tmp_path / "a"), weights(tmp_path / "b"))
    assert metrics(tmp_path / "a")[-1] == metrics(tmp_path / "b")[-1]
