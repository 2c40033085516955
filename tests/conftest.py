import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# Two test processes share two cores, and results are bit-exact only at a fixed thread count.
os.environ["OMP_NUM_THREADS"] = "1"

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["CLASS_DIST_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    """A folder with day.json, dusk.json and test.json, and their images."""
    from class_dist.demo.scenes import write_scenes

    root = tmp_path_factory.mktemp("scenes")
    write_scenes(root / "day", 12, seed=1, dusk=False)
    write_scenes(root / "dusk", 8, seed=2, dusk=True)
    write_scenes(root / "test", 3, seed=3, dusk=True)
    return root


@pytest.fixture(scope="session")
def finished_run(scenes, tmp_path_factory):
    """The folder of the tiny run, left alone from start to end. Tests must not change it."""
    from class_dist import train
    from runs import tiny

    folder = tmp_path_factory.mktemp("finished")
    train(tiny(scenes, folder))
    return folder


def real_data(name):
    folder = Path(os.environ.get("DETECTRON2_DATASETS", "datasets")) / name
    if not folder.is_dir():
        pytest.skip(f"{name} is not under $DETECTRON2_DATASETS")
    return folder


@pytest.fixture
def bdd():
    return real_data("bdd-day-night")


@pytest.fixture
def pedestrians():
    return real_data("pedestrians")


@pytest.fixture
def cli(capsys):
    """Runs class-dist in this process, and returns its status, output and error output."""
    from class_dist.cli.main import main

    def run(*words):
        status = main([str(word) for word in words])
        return status, *capsys.readouterr()

    return run
