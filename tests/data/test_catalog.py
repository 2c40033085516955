import pytest
from detectron2.data import DatasetCatalog, MetadataCatalog, get_detection_dataset_dicts
from detectron2.data.datasets import register_coco_instances, register_pascal_voc

import layouts
from class_dist import UserError, load_config, load_dataset, register_dataset
from class_dist.data.builtin import BUILTINS
from class_dist.engine.run_data import load_run_data
from class_dist.settings import CONFIGS
from layouts import boxes_of

CAR = ("car", 8, 10, 40, 30)
FRAMES = [[CAR], [("person", 0, 0, 16, 20)]]
TIMES = ["daytime", "night", "dawn/dusk", "undefined"]


@pytest.fixture(scope="module")
def downloads(tmp_path_factory):
    root = tmp_path_factory.mktemp("datasets")
    for split in ("train", "val"):
        layouts.cityscapes(root / "cityscapes", FRAMES, split)
        layouts.cityscapes(root / "cityscapes", FRAMES, split, fog=[0.005, 0.01, 0.02])
        layouts.bdd(root / "bdd100k", [[CAR]] * 4, split=split, times=TIMES)
    for folder in ("VOC2007", "VOC2012", "clipart", "watercolor"):
        layouts.voc_devkit(root / folder, FRAMES, ["train", "val", "trainval", "test"])
    layouts.wanderlust(root / "wanderlust", [[("car", i, 0, 50, 9)] for i in range(40)])
    for name in BUILTINS:
        if name.startswith("cfc_"):
            layouts.cfc(root / "cfc", FRAMES, name[4:].replace("_", "-"))
    return root


@pytest.mark.parametrize("name", BUILTINS)
def test_every_built_in_name(name, downloads, tmp_path, monkeypatch):
    load_config()
    monkeypatch.setenv("DETECTRON2_DATASETS", str(tmp_path))
    with pytest.raises(UserError, match=f"missing from {tmp_path}.*[uU]npack"):
        load_dataset(name)

    monkeypatch.setenv("DETECTRON2_DATASETS", str(downloads))
    dataset = load_dataset(name)
    assert name in DatasetCatalog and not dataset.problems
    if name.startswith("wanderlust"):
        _, side, mark = name.split("_")
        cut = round(0.4 * float(mark))
        frames = range(cut) if side == "until" else range(cut, 40)
        assert [boxes[0][1] for boxes in boxes_of(dataset)] == list(frames)
    else:
        images = {"_day_": 1, "strict": 1, "night": 3, "0.02": 2, "foggy": 6, "": 2}
        assert len(dataset.records) == next(n for word, n in images.items() if word in name)
        assert boxes_of(dataset)[0][0][1:] == CAR[1:]


@pytest.mark.parametrize("scenario, targets", [("bdd_day", 1), ("bdd_night", 3), ("foggy", 6)])
def test_the_papers_scenarios_load(scenario, targets, downloads, monkeypatch):
    monkeypatch.setenv("DETECTRON2_DATASETS", str(downloads))
    data = load_run_data(load_config(CONFIGS / f"cityscapes_to_{scenario}" / "class_dist.yaml"))
    assert data.classes == ["person", "car"] and not data.target.labelled
    assert len(data.target.records) == len(data.scored[""].records) == targets


def test_fog_where_adaptive_teacher_keeps_it(tmp_path, monkeypatch):
    monkeypatch.setenv("DETECTRON2_DATASETS", str(tmp_path))
    layouts.cityscapes(tmp_path / "cityscapes", FRAMES)
    root = layouts.cityscapes(tmp_path / "cityscapes_foggy", FRAMES, fog=[0.02])
    (root / "leftImg8bit_foggy").rename(root / "leftImg8bit")
    assert boxes_of(load_dataset("cityscapes_foggy_train")) == FRAMES


def test_one_line_registers_a_dataset_for_all_of_detectron2(tmp_path):
    register_dataset("factory", layouts.yolo(tmp_path, FRAMES), split="val")
    (record,) = get_detection_dataset_dicts("factory")
    assert record["annotations"][0]["bbox"] == [16, 10, 48, 30]
    assert MetadataCatalog.get("factory").thing_classes == layouts.NAMES
    assert load_dataset("factory").split == "val"
    with pytest.raises(UserError, match="already"):
        register_dataset("factory", tmp_path)


def test_detectron2s_own_registrations_work(tmp_path):
    content = layouts.coco_content(FRAMES)
    content["annotations"] = [a | {"id": i} for i, a in enumerate(content["annotations"])]
    file = layouts.put(layouts.coco(tmp_path, FRAMES), content)
    register_coco_instances("own_coco", {}, str(file), str(tmp_path / "set"))
    register_pascal_voc("own_voc", str(layouts.voc_devkit(tmp_path / "voc", FRAMES)), "train", 2012)
    assert boxes_of(load_dataset("own_coco")) == boxes_of(load_dataset("own_voc")) == FRAMES
    assert load_dataset("own_coco").categories == load_dataset(file).categories


def run_data(tmp_path, *settings):
    source = [[("Car", 0, 0, 9, 9), ("van", 9, 9, 20, 20), ("Traffic_Light", 1, 1, 5, 5)]]
    test = [[("traffic light", 1, 1, 5, 5), ("CAR", 0, 0, 9, 9), ("boat", 2, 2, 8, 8)]]
    folders = [layouts.voc_loose(tmp_path / n, f) for n, f in (("source", source), ("test", test))]
    fixed = ["DATASETS.TRAIN_LABEL", str(folders[0]), "DATASETS.TEST", str(folders[1])]
    return load_run_data(load_config("", [*fixed, "CLASS_DIST.TARGET_LABELS", "none", *settings]))


def test_classes_match_by_name_and_differences_are_reported(tmp_path, caplog):
    data = run_data(tmp_path)
    assert data.scored[""].boxes_per_class() == {"Car": 1, "Traffic_Light": 1, "van": 0}
    assert "not scored: boat" in caplog.text and "no AP, for: van" in caplog.text


def test_rename_merge_and_drop(tmp_path):
    renames = '[["van", "vehicle"], ["car", "vehicle"], ["boat", "vehicle"]]'
    data = run_data(tmp_path, "CLASS_DIST.RENAME", renames, "CLASS_DIST.DROP", "traffic light")
    assert data.source.boxes_per_class() == data.scored[""].boxes_per_class() == {"vehicle": 2}
    with pytest.raises(UserError, match="names .'lorry'."):
        run_data(tmp_path, "CLASS_DIST.CLASSES", "lorry")
    with pytest.raises(UserError, match="no boxes of the detector's classes"):
        run_data(tmp_path, "CLASS_DIST.CLASSES", "van")
