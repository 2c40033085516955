"""One dataset, written in every format, reads back as the same boxes."""

from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import layouts
from class_dist import load_dataset
from layouts import HEIGHT, NAMES, WIDTH, boxes_of


@st.composite
def boxes(draw):
    x, y = draw(st.integers(0, WIDTH - 1)), draw(st.integers(0, HEIGHT - 1))
    right, bottom = draw(st.integers(x + 1, WIDTH)), draw(st.integers(y + 1, HEIGHT))
    return draw(st.sampled_from(NAMES)), x, y, right, bottom


frames = st.lists(st.lists(boxes(), max_size=4, unique_by=lambda b: b[1:]), min_size=1, max_size=12)


def whole_polygons(write):
    return lambda root, frames: f"{write(root, frames)}::boxes=polygon"


def by_folder(write):
    return lambda root, frames: write(root, frames) and root


LAYOUTS = {
    "coco beside its folder": layouts.coco,
    "coco download": by_folder(
        partial(layouts.coco, labels="annotations/instances_train2017.json", images="train2017")
    ),
    "coco from CVAT": partial(
        layouts.coco, labels="annotations/instances_default.json", images="images/default"
    ),
    "coco from Roboflow": by_folder(
        partial(layouts.coco, labels="train/_annotations.coco.json", images="train")
    ),
    "voc devkit": layouts.voc_devkit,
    "voc beside the images": layouts.voc_loose,
    "voc in any folder": partial(layouts.voc_loose, labels="мои метки", images="photos 1"),
    "yolo boxes": layouts.yolo,
    "yolo polygons": partial(layouts.yolo, polygons=True),
    "yolo by its yaml": lambda root, frames: layouts.yolo(root, frames) / "data.yaml",
    "yolo by its images": lambda root, frames: layouts.yolo(root, frames) / "images/train",
    "yolo from labelImg": layouts.yolo_loose,
    "cityscapes": whole_polygons(layouts.cityscapes),
    "foggy_cityscapes": whole_polygons(partial(layouts.cityscapes, fog=[0.02])),
    "bdd100k det_20": layouts.bdd,
    "bdd100k 2018": partial(layouts.bdd, release="2018"),
    "bdd100k by its file": lambda *given: layouts.bdd(*given) / "labels/det_20/det_train.json",
    "bdd100k per image": partial(layouts.bdd, release="per image"),
    "wanderlust": layouts.wanderlust,
    "mot": layouts.mot,
    "cfc": layouts.cfc,
}


@pytest.mark.parametrize("layout", LAYOUTS)
@settings(max_examples=8)
@given(frames=frames)
def test_round_trip(layout, frames, tmp_path_factory):
    location = LAYOUTS[layout](tmp_path_factory.mktemp("set") / "データ set", frames)
    dataset = load_dataset(location)
    if layout == "cfc":
        frames = [[("fish", *box[1:]) for box in frame] for frame in frames]
    assert dataset.format == layout.split()[0]
    assert boxes_of(dataset) == [sorted(frame) for frame in frames]
    assert not dataset.problems

    images = load_dataset(location, labels=False)
    assert not images.labelled and not any(boxes_of(images))
    assert {r["file_name"] for r in images.records} == {r["file_name"] for r in dataset.records}
