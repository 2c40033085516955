import pytest

from layouts import coco_content, picture, put


@pytest.fixture
def sequence(tmp_path):
    """Writes a MOTChallenge sequence of 64 × 40 frames, given rows for its truth and detections."""

    def write(name, truth, detections=(), frames=20):
        folder = tmp_path / "clips" / name
        for frame in range(1, frames + 1):
            picture(folder / "img1" / f"{frame:06d}.jpg")
        for file, rows in {"gt/gt.txt": truth, "det/det.txt": detections}.items():
            put(folder / file, "".join(",".join(map(str, row)) + "\n" for row in rows))
        return folder

    return write


@pytest.fixture(scope="session")
def rivers(tmp_path_factory):
    """A miniature of Caltech Fish Counting: two clips of six frames a location, and CFC-DAOD."""
    from class_dist.demo.river import CLEAR, write_location

    root = tmp_path_factory.mktemp("datasets") / "cfc"
    names = ["kenai-train", "kenai-val", "elwha", "elwha-labelled", "elwha-unlabelled"]
    for seed, name in enumerate(names):
        write_location(root, name, CLEAR, clips=2, seed=seed, frames=6)
    for name in ("train", "val", "channel_train", "channel_test"):
        content = coco_content([[("person", 2, 2, 30, 12)]] * 2)
        content["categories"] = [{"id": 9, "name": "fish"}]
        put(root.parent / f"cfc-daod/cfc_{name}.json", content)
        for image in content["images"]:
            picture(root.parent / f"cfc-daod/cfc_{name}" / image["file_name"])
    return root
