import shutil

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from class_dist.data.channels import three_channels
from class_dist.data.loading import load_clips, load_dataset
from class_dist.data.supervision import choose_labelled
from class_dist.errors import UserError
from layouts import picture, put


@pytest.fixture(scope="module")
def cfc(tmp_path_factory):
    """Three clips of ten frames, each frame with a box whose left edge is its number."""
    root = tmp_path_factory.mktemp("cfc")
    for clip in "abc":
        for frame in range(10):
            picture(root / "frames/raw/elwha" / clip / f"{frame}.jpg")
        rows = "".join(f"{n},1,{n + 1},{ord(clip) - 90},5,5,-1,-1,-1,-1\n" for n in range(1, 11))
        put(root / "annotations/elwha" / clip / "gt.txt", rows)
    return root


def places(dataset):
    return [(clip.name, r["frame"]) for clip, records in dataset.by_clip() for r in records]


@pytest.mark.parametrize(
    "options, expected",
    [
        ("clips=2-2,span=8-", [("b", 8), ("b", 9), ("b", 10)]),
        ("clips=3-,span=2-9,every=4", [("c", 2), ("c", 6)]),
        ("limit=4", [("a", 1), ("a", 9), ("b", 7), ("c", 5)]),
        ("clips=-1,span=8-,channels=3", [("a", 8), ("a", 9)]),
    ],
)
def test_options_choose_frames_and_keep_their_labels(cfc, options, expected):
    dataset = load_dataset(f"{cfc}::{options}")
    assert places(dataset) == expected and not dataset.problems
    assert [r["annotations"][0]["bbox"][0] for r in dataset.records] == [n for _, n in expected]
    assert places(load_dataset(f"{cfc}::{options}", labels=False)) == expected


@pytest.mark.parametrize("option", ["span=5", "span=9-3", "every=0", "clips=4-", "channels=2"])
def test_a_bad_option_is_named(cfc, option):
    with pytest.raises(UserError, match=option.partition("=")[0] + "="):
        load_dataset(f"{cfc}::{option}")


def test_a_location_without_labels_and_the_downloads_own_channels(cfc, tmp_path, monkeypatch):
    root = shutil.copytree(cfc, tmp_path / "cfc")
    monkeypatch.setenv("DETECTRON2_DATASETS", str(tmp_path))
    picture(root / "frames/raw/elwha-unlabelled/x/0.jpg")
    assert not load_dataset("cfc_elwha_unlabelled").labelled
    ready = root / "frames/3-channel/elwha/a/0.jpg"
    ready.parent.mkdir(parents=True)
    Image.new("RGB", (64, 40), (90, 127, 3)).save(ready)
    assert [r["file_name"] for r in load_dataset("cfc_elwha::channels=3").records] == [str(ready)]


def test_namesakes_get_names_of_their_own(tmp_path):
    for file in ("north/day/1.jpg", "south/day/1.jpg", "other/img1/1.jpg"):
        picture(tmp_path / "v" / file)
    names = [clip.name for clip in load_clips(tmp_path / "v")]
    assert names == ["v_north_day", "other", "v_south_day"]


@given(st.integers(0, 99), st.integers(2, 6))
def test_three_channels_agree_with_their_definition_on_the_whole_clip(seed, length):
    raw = np.random.default_rng(seed).integers(0, 256, (length, 9, 12), dtype=np.uint8)
    blurred = np.array([cv2.GaussianBlur(frame.astype(float), (5, 5), 0) for frame in raw])
    moving = blurred - blurred.mean(axis=0)
    moving = 255 * (moving / np.abs(moving).max() + 1) / 2
    expected = np.stack([raw[:-1], moving[:-1], np.abs(np.diff(moving, axis=0))], axis=3)
    found = three_channels(lambda: enumerate(map(Image.fromarray, raw), 1))
    assert np.abs([np.asarray(image) for _, image in found] - expected).max() < 1.01


@settings(max_examples=15)
@given(st.integers(0, 99), st.sampled_from(["clips", "images"]))
def test_added_labels_are_nested_and_never_from_the_test_set(cfc, seed, unit):
    pool, test = load_dataset(cfc), load_dataset(f"{cfc}::clips=2-2,span=4-,every=5")
    chosen = [places(choose_labelled(pool, [test], n, unit, 3, seed)) for n in (1, 4, 9)]
    assert set(chosen[0]) < set(chosen[1]) < set(chosen[2])
    assert not any(clip == "b" and frame >= 4 for clip, frame in chosen[2])
    assert len(chosen[2]) == (23 if unit == "clips" else 9)


def test_the_seed_decides_and_a_copy_of_a_test_clip_is_known(cfc, tmp_path):
    pool = load_dataset(cfc)
    assert len({places(choose_labelled(pool, [], 1, "clips", 0, s))[0] for s in range(12)}) == 3
    copy = load_dataset(f"{shutil.copytree(cfc, tmp_path / 'copy')}::clips=-2,channels=3")
    assert {clip for clip, _ in places(choose_labelled(pool, [copy], 1, "clips", 0, 0))} == {"c"}
    with pytest.raises(UserError, match="has 1 clips outside the test"):
        choose_labelled(pool, [copy], 2, "clips", 0, 0)
