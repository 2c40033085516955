import cv2
import numpy as np
import pytest
from PIL import Image

import layouts
from class_dist import UserError, load_dataset
from class_dist.data.images import read_image
from layouts import boxes_of, picture, put, voc_xml

RAMP = np.arange(256, dtype=np.uint8).reshape(8, 32)


@pytest.mark.parametrize(
    "name, image",
    [
        ("grey.png", Image.fromarray(RAMP)),
        ("16-bit.png", Image.fromarray(RAMP.astype(np.uint16) * 257)),
        ("12-bit.tif", Image.fromarray((RAMP / 255 * 4095).round().astype(np.uint16))),
        ("float.tif", Image.fromarray(RAMP.astype(np.float32) / 255)),
        ("alpha.png", Image.fromarray(RAMP).convert("RGBA")),
        ("palette.png", Image.fromarray(RAMP).convert("P")),
        ("cmyk.tif", Image.fromarray(RAMP).convert("CMYK")),
    ],
)
def test_every_kind_of_pixel_reads_as_the_same_rgb(tmp_path, name, image):
    image.save(tmp_path / name)
    assert np.array_equal(read_image(str(tmp_path / name)), np.dstack([RAMP] * 3))


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("labelled", ["as displayed", "as stored"])
def test_boxes_land_on_their_object_under_exif_rotation(tmp_path, suffix, orientation, labelled):
    pixels, exif, file = np.zeros((40, 64), np.uint8), Image.Exif(), tmp_path / f"a.{suffix}"
    pixels[8:16, 16:40], exif[0x0112] = 255, orientation
    Image.fromarray(pixels).save(file, exif=exif)
    shown = read_image(str(file))
    box = ("car", *shown.convert("L").point(lambda value: value > 128).getbbox())
    assert shown.size == ((40, 64) if orientation >= 5 else (64, 40))
    if labelled == "as stored" and orientation >= 5:  # Only then does the recorded size tell.
        put(tmp_path / "a.xml", voc_xml([("car", 16, 8, 40, 16)], (64, 40)))
    else:
        put(tmp_path / "a.xml", voc_xml([box], shown.size))
    dataset = load_dataset(tmp_path)
    assert boxes_of(dataset) == [[box]]
    assert (dataset.records[0]["width"], dataset.records[0]["height"]) == shown.size


def test_unreadable_images_are_named_also_after_they_were_once_sound(tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (64, 64, 3), dtype=np.uint8)
    for name in ("good.JPEG", "cut.jpg", "cut.png"):
        Image.fromarray(noise).save(tmp_path / name)
    put(tmp_path / "._good.jpg", "resource fork")
    (tmp_path / "loop").symlink_to(tmp_path)
    assert len(load_dataset(tmp_path).records) == 3

    for name in ("cut.jpg", "cut.png"):
        (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:1500])
    put(tmp_path / "text.jpg", "<html>")
    put(tmp_path / "vast.pgm", "P5 13000 13000 255 ")
    (tmp_path / "link.jpg").symlink_to("nowhere")
    dataset = load_dataset(tmp_path)
    (reasons,) = dataset.problems.values()
    assert len(dataset.records) == 1
    names = [reason.split(": ")[0].rsplit("/")[-1] for reason in reasons]
    assert names == ["cut.jpg", "cut.png", "link.jpg", "text.jpg", "vast.pgm"]
    assert "limit of 160,000,000 pixels" in reasons[-1]


def write_video(path, frames):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), 10, (64, 40))
    for frame in range(frames):
        writer.write(np.full((40, 64, 3), 20 * frame, np.uint8))
    writer.release()
    return path


def test_a_video_is_its_frames_in_order(tmp_path):
    video = write_video(tmp_path / "клип 1.AVI", 12)
    for option, frames in {"": range(12), "::every=5": [0, 5, 10]}.items():
        records = load_dataset(f"{video}{option}").records
        levels = [np.mean(read_image(record["file_name"])) for record in records]
        assert levels == pytest.approx([20 * frame for frame in frames], abs=4)
    with pytest.raises(UserError, match="bad.mp4"):
        load_dataset(put(tmp_path / "bad.mp4", "not a video"))


def test_a_mot_sequence_packed_as_video(tmp_path):
    write_video(tmp_path / "video.avi", 3)
    put(tmp_path / "gt/gt.txt", "2,1,1,1,5,5,1,-1,-1,-1")
    assert boxes_of(load_dataset(tmp_path)) == [[], [("person", 0, 0, 5, 5)], []]


def test_a_folder_with_splits_gives_the_one_for_its_role(tmp_path):
    files = [picture(tmp_path / split / "0.jpg") for split in ("train", "test")]
    for role, file in zip(["train", "test"], files, strict=True):
        assert [r["file_name"] for r in load_dataset(tmp_path, role).records] == [str(file)]
    picture(tmp_path / "bus" / "0.jpg")  # Then `train` is a vehicle.
    assert len(load_dataset(tmp_path).records) == 3
    with pytest.raises(UserError, match="Did you mean .*set.json"):
        load_dataset(layouts.coco(tmp_path, [[]]).with_suffix("")).require_labels()
