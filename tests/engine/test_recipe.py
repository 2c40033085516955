import numpy as np
import pytest
import torch
from PIL import Image

from class_dist import ClassDistTrainer, load_config
from class_dist.data.dataset import Dataset
from class_dist.data.views import Views
from class_dist.engine.anchors import ENOUGH, share_seen, sizes_at_test_scale
from class_dist.engine.recipe import CPU, GPU, tailor
from class_dist.engine.run_data import RunData
from class_dist.settings import CONFIGS, resolved
from runs import tiny


def data(image, box):
    """50 images of the size `image`, with boxes around the size `box`."""
    sizes = np.random.default_rng(0).uniform(0.7, 1.4, (50, 2)) * box
    records = [
        {
            "width": image[0],
            "height": image[1],
            "annotations": [{"bbox": [0, 0, *size], "category_id": 0, "iscrowd": 0}],
        }
        for size in sizes
    ]
    dataset = Dataset("boxes", "catalog", ["thing"], records, labelled=True)
    return RunData(dataset, dataset, {})


def base(*overrides):
    return resolved(load_config(CONFIGS / CPU.config, ["MODEL.DEVICE", "cpu", *overrides]))


@pytest.mark.parametrize(
    "image, box",
    [
        ((1920, 1080), (20, 20)),
        ((64, 64), (7, 7)),
        ((800, 600), (300, 12)),
        ((500, 4000), (9, 200)),
    ],
    ids=["small boxes", "tiny images", "wires", "tall"],
)
def test_adapt_corrects_what_cannot_see_the_boxes(image, box):
    cfg, run = base("INPUT.MIN_SIZE_TEST", 64), data(image, box)
    assert share_seen(cfg, sizes_at_test_scale(cfg, run.source), CPU.stride) < 0.5
    tailor(cfg, run, stated=())
    assert share_seen(cfg, sizes_at_test_scale(cfg, run.source), CPU.stride) >= ENOUGH
    assert 1.1 * CPU.most_pixels > cfg.INPUT.MIN_SIZE_TEST * cfg.INPUT.MAX_SIZE_TEST


def test_large_boxes_on_large_images_stay_within_the_budget():
    cfg = base()
    tailor(cfg, data((4000, 3000), (2000, 2000)), stated=())
    assert pytest.approx(CPU.pixels, rel=0.1) == cfg.INPUT.MIN_SIZE_TEST * cfg.INPUT.MAX_SIZE_TEST


def test_a_squarer_target_gets_the_sources_pixels_in_training_and_in_testing(tmp_path):
    cfg, wide, square = base(), data((1200, 300), (90, 90)), data((600, 600), (90, 90))
    tailor(cfg, RunData(wide.source, square.source, {}), stated=())
    views, picture = Views.from_config(cfg), Image.new("RGB", (600, 600))
    assert views.test_of(Image.new("RGB", (1200, 300)))["image"].shape == (3, 192, 768)
    assert views.test_of(picture)["image"].shape == (3, 384, 384)
    picture.save(tmp_path / "a.png")
    record = square.source.records[0] | {"file_name": str(tmp_path / "a.png")}
    torch.manual_seed(0)
    assert {views.strong(record)["image"].shape[1] for _ in range(20)} == {165, 384, 439}


def test_the_users_settings_stand_and_the_rest_follow_them():
    stated = ["SOLVER.MAX_ITER", 100, "INPUT.MIN_SIZE_TEST", 112]
    cfg = base(*stated)
    tailor(cfg, data((640, 480), (40, 40)), stated[::2])
    assert (cfg.SOLVER.MAX_ITER, cfg.SEMISUPNET.BURN_UP_STEP) == (100, 40)
    assert (cfg.INPUT.MIN_SIZE_TEST, cfg.INPUT.MIN_SIZE_TRAIN) == (112, (96, 112, 128))
    assert cfg.SEMISUPNET.EMA_KEEP_RATE <= 0.9
    assert cfg.CLASS_DIST.LABELLER.ITERATIONS == 51


@pytest.mark.parametrize("box, zoom", [(200, 1.5), (12, 1)])
def test_adapt_has_a_labeller_that_zooms_in_unless_the_view_is_large(box, zoom):
    cfg = base()
    tailor(cfg, data((1920, 1080), (box, box)), stated=())
    own = cfg.CLASS_DIST
    assert ("labeller", zoom, 400) == (
        own.TARGET_LABELS,
        own.LABELLER.ZOOM,
        own.LABELLER.ITERATIONS,
    )


@pytest.mark.parametrize("scenario", ["bdd_day", "bdd_night", "foggy"])
def test_the_papers_scenarios_have_the_gpu_recipe(scenario):
    recipe = load_config(CONFIGS / GPU.config)
    best = load_config(CONFIGS / f"cityscapes_to_{scenario}/best.yaml")
    best.CLASS_DIST.DROP = best.CLASS_DIST.RENAME = ()
    assert (best.CLASS_DIST, best.DATALOADER) == (recipe.CLASS_DIST, recipe.DATALOADER)


def test_an_explicit_config_is_reported_and_left_alone(scenes, tmp_path, caplog):
    ClassDistTrainer(tiny(scenes, tmp_path))
    assert "fit no anchor" not in caplog.text
    trainer = ClassDistTrainer(tiny(scenes, tmp_path, {"MODEL.ANCHOR_GENERATOR.SIZES": [[256]]}))
    assert "100 % of the source's boxes fit no anchor" in caplog.text
    assert trainer.cfg.MODEL.ANCHOR_GENERATOR.SIZES == [[256]]
