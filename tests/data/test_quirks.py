"""Label files as tools and people really write them."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image

import layouts
from class_dist import UserError, load_dataset
from layouts import HEIGHT, WIDTH, boxes_of, coco_content, picture, put, voc_xml

CAR = ("car", 8, 10, 40, 30)
FRAMES = [[CAR], [("person", 0, 0, 16, 20)]]


def problem(dataset, words):
    (places,) = [places for kind, places in dataset.problems.items() if words in kind]
    return places


def test_roboflows_parent_category_and_splits(tmp_path):
    for split, frames in {"train": FRAMES, "valid": FRAMES[:1], "test": FRAMES[1:]}.items():
        file = layouts.coco(tmp_path, frames, f"{split}/_annotations.coco.json", split)
        content = json.loads(file.read_text())
        children = [c | {"supercategory": "things"} for c in content["categories"]]
        put(file, content | {"categories": [{"id": 0, "name": "things"}, *children]})
    assert load_dataset(tmp_path).classes == layouts.NAMES
    assert boxes_of(load_dataset(tmp_path, "val")) == FRAMES[:1]
    assert boxes_of(load_dataset(tmp_path, "test")) == FRAMES[1:]
    assert boxes_of(load_dataset(f"{tmp_path}::split=VALID")) == FRAMES[:1]
    with pytest.raises(UserError, match="holds the splits test, train, valid"):
        load_dataset(f"{tmp_path}::split=night")


def test_label_studios_paths_and_converters_types(tmp_path):
    content = coco_content(FRAMES, "..\\..\\label-studio\\media\\upload\\3\\Caf%C3%A9 {}.JPG")
    for i in range(2):
        picture(tmp_path / "images" / f"cafe\u0301 {i}.jpg")
    for label in content["annotations"]:
        label |= {"id": 0, "image_id": str(label["image_id"]), "iscrowd": None}
        label |= {"category_id": float(label["category_id"]), "bbox": list(map(str, label["bbox"]))}
    (tmp_path / "result.json").write_text(json.dumps(content), encoding="utf-16")
    assert boxes_of(load_dataset(tmp_path)) == FRAMES


def test_coco_boxes_that_need_attention_are_counted_and_named(tmp_path):
    file = layouts.coco(
        tmp_path, [[CAR, CAR, ("car", 50, -9, 90, 9), ("car", 70, 0, 80, 9)], [CAR]]
    )
    content = json.loads(file.read_text())
    content["images"][1]["width"] = 640
    content["annotations"] += [
        {"image_id": 10, "category_id": 9, "bbox": [0, 0, 4, 4], "iscrowd": 1},
        {"image_id": 10, "category_id": 9, "segmentation": [[1, 2, 9, 2, 5, 8]]},
        {"image_id": 77, "category_id": 9, "bbox": [0, 0, 4, 4]},
        {"image_id": 10, "category_id": 9, "bbox": [0, float("nan"), 4, 4]},
    ]
    dataset = load_dataset(put(file, content))
    assert boxes_of(dataset) == [[CAR, ("car", 50, 0, 64, 9), ("person", 1, 2, 9, 8)]]
    assert boxes_of(dataset, ignored=1) == [[("person", 0, 0, 4, 4)]]
    assert problem(dataset, "clipped") == ["car at 50,-9,90,9 in 0.jpg"]
    assert len(problem(dataset, "no area")) == 2 and len(problem(dataset, "twice")) == 1
    assert problem(dataset, "listed image or category") == ["number 8"]
    assert "1.jpg" in problem(dataset, "another size")[0]


def test_missing_images_are_not_replaced_by_namesakes_elsewhere(tmp_path):
    layouts.coco(tmp_path, FRAMES, "day.json", "day")
    night = put(tmp_path / "night.json", coco_content(FRAMES))
    with pytest.raises(UserError, match="no usable images"):
        load_dataset(night)
    assert boxes_of(load_dataset(f"{night}::images={tmp_path / 'day'}")) == FRAMES


def test_voc_as_exporters_write_it(tmp_path):
    for name in ("a.JPG", "b.png", "unlabelled.jpg"):
        picture(tmp_path / name)
    first = voc_xml([("Car", 7.5, 10, 40, 30)], size=(0, 0)).replace("8.5", "8,5")
    part = "<part><name>hand</name><bndbox><xmin>1</xmin></bndbox></part>"
    (tmp_path / "A.XML").write_text(f"\n{first.replace('xmin', 'XMin')}", encoding="utf-8")
    hard = voc_xml([("car ", -1, -1, 9, 9)], (999, 999), f"<difficult>1</difficult>{part}")
    put(tmp_path / "b.png.xml", hard)
    put(tmp_path / "orphan.xml", hard)
    put(tmp_path / "__MACOSX/._a.xml", "junk")
    dataset = load_dataset(tmp_path)
    assert boxes_of(dataset) == [[("Car", 7.5, 10, 40, 30)], [], []]
    assert boxes_of(dataset, ignored=1)[1] == [("Car", 0, 0, 9, 9)]
    assert problem(dataset, "without an image") == [str(tmp_path / "orphan.xml")]
    assert problem(dataset, "without a label file") == [str(tmp_path / "unlabelled.jpg")]


def test_repeated_stems_pair_within_their_folders(tmp_path):
    for clip, frame in zip("ab", FRAMES, strict=True):
        layouts.voc_loose(tmp_path, [frame], f"xml/{clip}", f"jpg/{clip}")
    assert boxes_of(load_dataset(tmp_path)) == FRAMES
    shutil.move(tmp_path / "xml/b", tmp_path / "xml/c")
    with pytest.raises(UserError, match="could belong to"):
        load_dataset(tmp_path)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff1 0.375 0.5 0.5 0.5\r\n\r\n",
        "1\t0,375\t0,5\t0,5\t0,5",
        "1,0.375,0.5,0.5,0.5",
        "1, 0.375, 0.5, 0.5, 0.5",
        'Labels for 2 January\nclass;x;y;w;h\n"1";0,375;0,5;0,5;0,5;\n;;;;',
        "# cars\n1.0 3.75e-1 .5 .5 .5 0.93",
    ],
)
def test_yolo_rows_however_typed(tmp_path, text):
    layouts.yolo_loose(tmp_path, [[], []])
    put(tmp_path / "0.txt", text)
    (tmp_path / "1.txt").unlink()
    assert boxes_of(load_dataset(tmp_path)) == [[CAR], []]


@pytest.mark.parametrize(
    "text, message",
    [
        ("1 .5 .5 .5 .5\n7 .5 .5 .5 .5", "line 2: there is no name for the class 7"),
        ("1 20 20 10 10", "line 1: .*not pixels"),
        ("car .5 .5 .5 .5", "line 1: expected 5"),
        ("1 .5 .5 .5\n1 .5 .5 .5 .5", "line 1: expected 5"),
        ("a car", "line 1: expected 5"),
        ("1,,.5,.5,.5,.5", "line 1: expected 5"),
        ("#REF!;.5;.5;.5;.5\n1;.5;.5;.5;.5", "line 1: expected 5"),
    ],
)
def test_bad_yolo_rows_name_the_line(tmp_path, text, message):
    put(layouts.yolo_loose(tmp_path, [[]]) / "0.txt", text)
    with pytest.raises(UserError, match=f"0.txt, {message}"):
        load_dataset(tmp_path)


def test_yolo_yaml_from_roboflow_and_with_lists(tmp_path):
    for split, frame in zip(["train", "valid"], FRAMES, strict=True):
        picture(tmp_path / split / "images/0.jpg")
        put(tmp_path / split / "labels/0.txt", layouts.yolo_rows(frame))
    splits = "train: ../train/images\nval: ../valid/images\ntest: ../test/images"
    put(tmp_path / "data.yaml", f"{splits}\nnames:\n  1: car\n  0: no")
    assert boxes_of(load_dataset(tmp_path)) == FRAMES[:1]
    assert boxes_of(load_dataset(tmp_path, "test")) == [[("no", 0, 0, 16, 20)]]
    put(tmp_path / "list.txt", ".\\valid\\images\\0.jpg\n")
    put(tmp_path / "data.yaml", f"train: [train/images, list.txt]\nnames: {layouts.NAMES}")
    assert boxes_of(load_dataset(tmp_path)) == FRAMES


def test_the_nearest_class_names_win(tmp_path):
    put(tmp_path / "data.yaml", "names: [cat, dog, bird]")
    assert boxes_of(load_dataset(layouts.yolo_loose(tmp_path / "new", FRAMES))) == FRAMES


def test_two_formats_in_one_folder(tmp_path):
    layouts.yolo_loose(layouts.voc_loose(tmp_path, FRAMES), FRAMES)
    found, stated = load_dataset(tmp_path), load_dataset(f"{tmp_path}::format=yolo")
    assert (found.format, found.other_formats, stated.format) == ("voc", ["yolo"], "yolo")
    assert boxes_of(found) == boxes_of(stated) == FRAMES


def test_a_target_folder_gives_the_same_images_whatever_labels_lie_in_it(tmp_path):
    def files():
        return [record["file_name"] for record in load_dataset(tmp_path, labels=False).records]

    expected = [str(picture(tmp_path / f"{i}.jpg")) for i in (0, 1, 2, 10)]
    for name, content in [
        ("0.txt", "not a row"),
        ("1.xml", "<annotation><object>"),
        ("labels.json", coco_content(FRAMES)),
        ("labels.json", '{"images": [broken'),
    ]:
        put(tmp_path / name, content)
        assert files() == expected


def test_cityscapes_occlusion_groups_and_deleted_objects(tmp_path):
    shapes = [CAR, ("pole", 31, 0, 50, 39), ("cargroup", 52, 2, 60, 8), ("bus", 0, 32, 5, 38)]
    layouts.cityscapes(layouts.cityscapes(tmp_path, [shapes]), [[]], "test")
    (file,) = tmp_path.glob("gtFine/train/*/*.json")
    content = json.loads(file.read_text())
    content["objects"][-1]["deleted"] = 1
    put(file, content)
    visible = load_dataset(tmp_path, "test")  # The test split's labels are withheld.
    assert boxes_of(visible) == [[("car", 8, 10, 30, 30)]]
    assert boxes_of(visible, ignored=1) == [[("car", 52, 2, 60, 8)]]
    assert boxes_of(load_dataset(f"{tmp_path}/leftImg8bit/train::boxes=polygon")) == [[CAR]]

    ids = np.full((HEIGHT, WIDTH), 7, np.uint16)
    ids[10:31, 8:31], ids[2:9, 52:61] = 26003, 26
    Image.fromarray(ids).save(str(file).replace("polygons.json", "instanceIds.png"))
    file.unlink()
    for ignored in (0, 1):
        assert boxes_of(load_dataset(tmp_path), ignored) == boxes_of(visible, ignored)


def test_bdd_ignore_regions_crowds_and_unlisted_images(tmp_path):
    layouts.bdd(tmp_path, [[CAR, ("trailer", 0, 0, 9, 9), ("other person", 0, 0, 5, 5)]])
    file = tmp_path / "labels/det_20/det_train.json"
    content = json.loads(file.read_text())
    content[0]["labels"][0]["attributes"] = {"crowd": True}
    put(file, content)
    picture(tmp_path / "images/100k/train/extra.jpg")
    dataset = load_dataset(tmp_path)
    assert boxes_of(dataset, 1) == [[CAR, ("person", 0, 0, 5, 5), ("truck", 0, 0, 9, 9)]]
    assert "extra.jpg" in problem(dataset, "do not list")[0]


def test_mot_classes_and_flags(tmp_path):
    rows = {
        "MOT15": "1,1,1,1,5,5,-1,7.2,3.1,0\n1,2,11,1,5,5,0,-1,-1,-1\n9,1,1,1,5,5,1,-1,-1,-1",
        "MOT17-02-DPM": "1,1,1,1,5,5,1,1,1\n1,2,11,1,5,5,0,7,1\n1,3,21,1,5,5,0,3,1",
    }
    rows["MOT17-02-SDP"] = rows["MOT17-02-DPM"]
    for name, text in rows.items():
        picture(tmp_path / "train" / name / "img1/000001.jpg")
        put(tmp_path / "train" / name / "gt/gt.txt", text)
    picture(tmp_path / "test/MOT17-01/img1/000001.jpg")
    put(tmp_path / "test/MOT17-01/seqinfo.ini", "[Sequence]")
    dataset = load_dataset(tmp_path)
    assert boxes_of(dataset) == [[("person", 0, 0, 5, 5)]] * 2
    assert boxes_of(dataset, ignored=1) == [[("person", 10, 0, 15, 5)]] * 2
    assert problem(dataset, "frame that is missing")[0].endswith("gt.txt:3")


def test_cfc_tiny_subset_and_its_own_coco(tmp_path):
    layouts.cfc(tmp_path, [[CAR], [CAR], [CAR]], "elwha")
    truth = tmp_path / "annotations/elwha/clip/gt.txt"
    truth.rename(truth.with_name("gt_tiny.txt"))
    (tmp_path / "frames/raw/elwha/clip/0.jpg").unlink()
    fish = ("fish", *CAR[1:])
    dataset = load_dataset(tmp_path)
    assert boxes_of(dataset) == [[fish], [fish]] and len(problem(dataset, "missing")) == 1

    content = {
        "images": [{"id": 5, "dir_name": "clip", "file_name": "2.jpg"}],
        "annotations": [{"image_id": 5, "category_id": 1, "bbox": [9, 11, 32, 20]}],
    }
    dataset = load_dataset(put(tmp_path / "coco/elwha/coco.json", content))
    assert boxes_of(dataset) == [[fish]] and dataset.records[0]["file_name"].endswith("clip/1.jpg")


@pytest.mark.parametrize(
    "name, content",
    [
        ("set.json", '{"images": [{"id": 1, "file'),
        ("set.json", "[1, 2]"),
        ("set.json", coco_content([[]]) | {"categories": [{"id": 1, "name": None}]}),
        ("set.json", '{"images": [{"id": 1}]}'),
        ("set.json", "[" * 100_000),
        ("0.xml", "<annotation><object>"),
        ("0.xml", "<annotation><object><name>car</name></object></annotation>"),
        ("data.yaml", "names: [a, b\ntrain: ."),
    ],
    ids=range(8),
)
def test_a_bad_label_file_is_named(tmp_path, name, content):
    picture(tmp_path / "0.jpg")
    file = put(tmp_path / name, content)
    with pytest.raises(UserError, match=name):
        load_dataset(tmp_path if name == "0.xml" else file)


def test_an_empty_export_is_named(tmp_path):
    put(layouts.coco(tmp_path, FRAMES), "")
    with pytest.raises(UserError, match="set.json"):
        load_dataset(tmp_path).require_labels()


def test_control_characters_leave_a_class_name(tmp_path):
    put(layouts.yolo_loose(tmp_path, [[CAR]]) / "classes.txt", "person\ncar\0\x1b")
    assert boxes_of(load_dataset(tmp_path)) == [[CAR]]


def test_limits_are_refused_at_once(tmp_path):
    with (tmp_path / "huge.json").open("wb") as file:
        file.truncate(9 * 2**30)  # Sparse: it takes no disk.
    with pytest.raises(UserError, match="limit of 8 GiB"):
        load_dataset(tmp_path / "huge.json")
    picture(tmp_path.joinpath("deep", *"x" * 40, "0.jpg"))
    with pytest.raises(UserError, match="limit of 32 folders"):
        load_dataset(tmp_path / "deep")


@pytest.mark.parametrize(
    "suffix, message",
    [
        ("/absent", "not a catalog name"),
        ("::format=csv", "formats are"),
        ("::beta=1", "options for"),
    ],
)
def test_a_mistyped_location(tmp_path, suffix, message):
    picture(tmp_path / "0.jpg")
    with pytest.raises(UserError, match=message):
        load_dataset(f"{tmp_path}{suffix}")
