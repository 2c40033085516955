import errno
import os
import shutil
import signal
import subprocess
import time

import pytest
from detectron2.engine import hooks

from class_dist import ClassDistTrainer, UserError, load_config, train
from class_dist.engine.checkpoints import read_checkpoint
from class_dist.engine.run_folder import RunFolder
from class_dist.errors import Interrupted
from runs import metrics, same_weights, tiny, train_net_command, weights


class Killed(BaseException):
    pass


def run_until(cfg, iteration, action):
    trainer = ClassDistTrainer(cfg)

    def act(trainer):
        if trainer.iter == iteration:
            action(trainer)

    trainer._hooks.insert(0, hooks.CallbackHook(before_step=act))
    trainer._hooks[0].trainer = trainer
    trainer.train()


def kill(trainer):
    raise Killed


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def assert_same_run(folder, finished_run):
    assert same_weights(weights(folder), weights(finished_run))
    for key in ("bbox_student/AP50", "pseudo/threshold/car"):
        ours, theirs = ([r[key] for r in metrics(f) if key in r] for f in (folder, finished_run))
        assert ours == theirs


@pytest.mark.parametrize("iteration", range(1, 7))
def test_a_run_killed_anywhere_resumes_bit_for_bit(scenes, finished_run, tmp_path, iteration):
    with pytest.raises(Killed):
        run_until(tiny(scenes, tmp_path), iteration, kill)
    with (tmp_path / "metrics.json").open("a") as file:
        file.write('{"iteration": 9, "los')
    train(tiny(scenes, tmp_path, {"DATALOADER.NUM_WORKERS": iteration // 6}), resume=True)
    assert_same_run(tmp_path, finished_run)


@pytest.mark.parametrize(
    "number, iteration", [(signal.SIGTERM, 0), (signal.SIGINT, 4), (15, 3), (15, 6)]
)
def test_a_signal_saves_first(scenes, finished_run, tmp_path, number, iteration):
    def send(trainer):
        os.kill(os.getpid(), number)

    with pytest.raises(Interrupted):
        run_until(tiny(scenes, tmp_path), iteration, send)
    saved = read_checkpoint(RunFolder(tmp_path).last_checkpoint())["iteration"]
    # At 3 it cuts the threshold pass short, before the step; at 6, the last evaluation.
    assert saved == (2 if iteration == 3 else iteration)
    train(tiny(scenes, tmp_path), resume=True)
    assert_same_run(tmp_path, finished_run)


def test_real_processes_survive_sigkill_in_a_save_and_ctrl_c(scenes, tmp_path):
    changes = {"SOLVER.MAX_ITER": 30, "SOLVER.CHECKPOINT_PERIOD": 5, "DATALOADER.NUM_WORKERS": 1}
    folder = tmp_path / "stopped"
    command = train_net_command(scenes, folder, changes, ["--resume"])

    def stop(number, ready):
        process = subprocess.Popen(
            command, start_new_session=True, stderr=subprocess.PIPE, text=True
        )
        while not ready() and process.poll() is None:
            time.sleep(0.001)
        os.killpg(process.pid, number)  # The whole group, as a terminal or a scheduler does.
        return process.communicate(timeout=60)[1], process.returncode

    def saving():
        return (folder / "model_burn_in.pth").exists() and any(folder.glob(".model_00*.partial"))

    assert stop(signal.SIGKILL, saving)[1] == -signal.SIGKILL
    messages, status = stop(signal.SIGINT, (folder / "model_0000014.pth").exists)
    assert status == 130 and "--resume" in messages and "Traceback" not in messages
    train(tiny(scenes, folder, changes), resume=True)
    train(tiny(scenes, tmp_path / "alone", changes))
    assert same_weights(weights(folder), weights(tmp_path / "alone"))
    assert not list(folder.glob(".*.partial"))


def test_a_full_disk_leaves_the_last_checkpoint_whole(scenes, finished_run, tmp_path):
    def fill(trainer):
        (tmp_path / ".model_0000005.pth.partial").symlink_to("/dev/full")

    with pytest.raises(UserError, match=f"model_0000005.pth: {os.strerror(errno.ENOSPC)}"):
        run_until(tiny(scenes, tmp_path), 5, fill)
    assert (tmp_path / "last_checkpoint").read_text() == "model_0000003.pth"
    train(tiny(scenes, tmp_path), resume=True)
    assert_same_run(tmp_path, finished_run)


def test_a_run_is_never_overwritten(scenes, finished_run):
    before = contents(finished_run)
    with pytest.raises(UserError, match="already holds a run"):
        train(tiny(scenes, finished_run))
    with pytest.raises(UserError, match="already holds a run"):
        ClassDistTrainer(tiny(scenes, finished_run)).train()
    assert contents(finished_run) == before


def test_two_runs_cannot_share_a_folder(scenes, tmp_path):
    held = RunFolder(tmp_path).lock()
    with pytest.raises(UserError, match="Another run"):
        train(tiny(scenes, tmp_path), resume=True)
    held.release()


def test_a_longer_run_is_honoured_and_said(scenes, finished_run, tmp_path):
    folder, longer = shutil.copytree(finished_run, tmp_path / "moved"), {"SOLVER.MAX_ITER": 9}
    train(tiny(scenes, folder, longer), resume=True)
    train(tiny(scenes, tmp_path / "alone", longer))
    assert same_weights(weights(folder), weights(tmp_path / "alone"))
    assert "SOLVER.MAX_ITER from 7 to 9" in (folder / "log.txt").read_text()
    assert (folder / "config.1.yaml").read_text() == (finished_run / "config.yaml").read_text()


def test_a_run_goes_on_after_an_image_went_bad_and_keeps_its_drawn_seed(scenes, tmp_path, caplog):
    cfg = tiny(shutil.copytree(scenes, tmp_path / "data"), tmp_path / "run", {"SEED": -1})
    with pytest.raises(Killed):
        run_until(cfg, 4, kill)
    seed = load_config(tmp_path / "run/config.yaml").SEED
    (tmp_path / "data/day/0001.png").write_text("gone")
    assert "bbox/AP50" in train(cfg, resume=True)
    assert "in force from here: the training images" in caplog.text
    assert load_config(tmp_path / "run/config.yaml").SEED == seed >= 0


def test_a_new_rate_is_honoured(scenes, finished_run, tmp_path):
    folder = shutil.copytree(finished_run, tmp_path / "run")
    train(tiny(scenes, folder, {"SOLVER.MAX_ITER": 8, "SOLVER.BASE_LR": 0}), resume=True)
    students = [
        {k: v for k, v in weights(f).items() if "Student" in k} for f in (folder, finished_run)
    ]
    assert same_weights(*students)


@pytest.mark.parametrize(
    "change, message",
    [
        ({"SEMISUPNET.BURN_UP_STEP": 5}, "BURN_UP_STEP from 3 to 5"),
        ({"CLASS_DIST.DROP": "car"}, "CLASS_DIST.CLASSES"),
        ({"MODEL.ROI_BOX_HEAD.FC_DIM": 8}, "FC_DIM"),
        ({"SOLVER.MAX_ITER": 5}, "fewer than the 7 done"),
        ({"DATASETS.TRAIN_UNLABEL": "test"}, "DATASETS.TRAIN_UNLABEL from"),
    ],
)
def test_a_change_that_cannot_be_honoured_is_refused(
    scenes, finished_run, tmp_path, monkeypatch, change, message
):
    monkeypatch.chdir(scenes)
    folder = shutil.copytree(finished_run, tmp_path / "run")
    with pytest.raises(UserError, match=message):
        train(tiny(scenes, folder, change), resume=True)
    for name in ("config.yaml", "metrics.json", "model_final.pth"):
        assert (folder / name).read_bytes() == (finished_run / name).read_bytes()


@pytest.mark.parametrize("part", ["loss", "gradient"])
def test_a_step_that_is_not_finite_reaches_nothing(scenes, tmp_path, part):
    seen = {}

    def poison(trainer):
        teacher = trainer.teacher.model
        seen.update(teacher=teacher, before={k: v.clone() for k, v in teacher.state_dict().items()})
        scores = trainer.model.roi_heads.box_predictor.cls_score
        if part == "loss":
            scores.register_forward_hook(lambda module, inputs, output: output * float("nan"))
        else:
            scores.weight.register_hook(lambda gradient: gradient * float("nan"))

    with pytest.raises(UserError, match="diverged in self-training, at iteration 5.*BASE_LR"):
        run_until(tiny(scenes, tmp_path), 5, poison)
    assert same_weights(seen["teacher"].state_dict(), seen["before"])
    assert RunFolder(tmp_path).last_checkpoint().name == "model_0000003.pth"


def test_too_high_a_rate_is_named(scenes, tmp_path):
    with pytest.raises(UserError, match="diverged in burn-in.*BASE_LR"):
        train(tiny(scenes, tmp_path, {"SOLVER.BASE_LR": 1e12}))
