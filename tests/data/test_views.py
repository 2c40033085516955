import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from class_dist.data.loaders import training_batches
from class_dist.data.views import Views
from class_dist.errors import UserError
from class_dist.modeling.labels import rescale

BOX = [10.0, 12.0, 50.0, 36.0]


def views(flip="horizontal", erase=(0, 0, 0), bgr=False):
    return Views([48, 64, 96], 150, range(96, 257, 32), 32, 1000, erase, flip, bgr)


@pytest.fixture(scope="module")
def record(tmp_path_factory):
    """A white box on black."""
    file, pixels = tmp_path_factory.mktemp("views") / "a.png", np.zeros((64, 128, 3), np.uint8)
    pixels[12:36, 10:50] = 255
    Image.fromarray(pixels).save(file)
    label = {"bbox": BOX, "category_id": 0, "iscrowd": 0}
    return {
        "file_name": str(file),
        "image_id": 1,
        "width": 128,
        "height": 64,
        "annotations": [label],
    }


def bright_box(pixels):
    grey = pixels.float().mean(dim=0)
    ys, xs = (grey > (grey.min() + grey.max()) / 2).nonzero().T
    return [xs.min().item(), ys.min().item(), xs.max().item() + 1, ys.max().item() + 1]


@given(seed=st.integers(0, 2**32), flip=st.sampled_from(["horizontal", "vertical", "none"]))
def test_labels_stay_on_their_object(record, seed, flip):
    torch.manual_seed(seed)
    for sample in (views(flip).weak(record), views(flip).strong(record)):
        label = sample["instances"].gt_boxes.tensor[0].tolist()
        assert label == pytest.approx(bright_box(sample["image"]), abs=1.5)


@given(seed=st.integers(0, 2**32))
def test_a_box_on_the_weak_view_maps_onto_the_strong_one(record, seed):
    from detectron2.structures import Boxes

    torch.manual_seed(seed)
    sample = views().weak_and_strong(record)
    weak, strong = sample["weak_image"], sample["image"]
    moved = rescale(Boxes(torch.tensor([bright_box(weak)])), weak.shape[1:], strong.shape[1:])
    assert moved.tensor[0].tolist() == pytest.approx(bright_box(strong), abs=3)
    assert sample["instances"].gt_boxes.tensor[0].tolist() == pytest.approx(moved.tensor[0], abs=3)


def test_erasing_touches_the_students_view_alone(record):
    torch.manual_seed(0)
    plain = views().weak_and_strong(record)
    torch.manual_seed(0)
    erased = views(erase=(1, 1, 1)).weak_and_strong(record)
    assert torch.equal(plain["weak_image"], erased["weak_image"])
    assert 0.04 < (plain["image"] != erased["image"]).float().mean() < 0.6


def test_channel_order(record, tmp_path):
    Image.new("RGB", (128, 64), (200, 100, 0)).save(tmp_path / "b.png")
    orange = record | {"file_name": str(tmp_path / "b.png")}
    assert views().test(orange)["image"][:, 0, 0].tolist() == [200, 100, 0]
    assert views(bgr=True).test(orange)["image"][:, 0, 0].tolist() == [0, 100, 200]


def stream(records, view, steps, workers=0):
    return list(training_batches(records, view, batch_size=2, steps=steps, seed=1, workers=workers))


def test_an_epoch_has_every_image_once_and_any_step_can_be_the_first():
    records = [{"id": i} for i in range(6)]

    def view(record):
        return record["id"], torch.rand(()).item()

    batches = stream(records, view, range(6))
    ids = [sample[0] for batch in batches for sample in batch]
    assert sorted(ids[:6]) == sorted(ids[6:]) == list(range(6)) and ids[:6] != ids[6:]
    assert stream(records, view, range(4, 6), workers=1) == batches[4:]


def test_images_of_a_rare_class_come_more_often():
    def holding(*boxes):
        return {"annotations": [{"category_id": c, "iscrowd": crowd} for c, crowd in boxes]}

    kinds = [[(0, 0), (1, 0)], [(0, 0), (1, 1)], *[[(0, 0)]] * 4]
    records = [holding(*boxes) | {"id": i} for i, boxes in enumerate(kinds)]
    batches = training_batches(
        records, dict, batch_size=8, steps=range(500), seed=0, workers=0, repeat_threshold=1
    )
    seen = np.bincount([record["id"] for batch in batches for record in batch])
    assert seen / seen[1:].mean() == pytest.approx([6**0.5, 1, 1, 1, 1, 1], rel=0.05)


def test_an_image_that_goes_bad_is_named_and_replaced(record, caplog):
    gone = record | {"file_name": "gone.png"}
    assert [len(batch) for batch in stream([record, gone], views().weak, range(2))] == [2, 2]
    assert "gone.png" in caplog.text
    with pytest.raises(UserError, match="in a row"):
        stream([gone], views().weak, range(1))
