"""Datasets known by name: the paper's, and those that Adaptive Teacher's configs use."""

from typing import NamedTuple


class Builtin(NamedTuple):
    folder: str  # Under $DETECTRON2_DATASETS.
    options: str
    download: str

    @property
    def folders(self) -> list[str]:
        """Where it may be: also where Adaptive Teacher keeps it, or as the download unpacks."""
        if "foggy" in self.options:
            return [self.folder, "cityscapes_foggy"]
        return [self.folder, *[f"VOCdevkit/{self.folder}"] * self.folder.startswith("VOC")]


_CITYSCAPES = (
    "From cityscapes-dataset.com, unpack gtFine_trainvaltest.zip and {} there, "
    "so that it holds gtFine/ and {}/."
)
_CLEAR = _CITYSCAPES.format("leftImg8bit_trainvaltest.zip", "leftImg8bit")
_FOGGY = _CITYSCAPES.format("leftImg8bit_trainvaltest_foggy.zip", "leftImg8bit_foggy")
_BDD = (
    "From bdd100k.com, unpack the 100K images and the detection labels (2018 or det_20) there, "
    "so that it holds images/100k/ and labels/."
)
_VOC = "Unpack {} there, so that it holds Annotations/, ImageSets/ and JPEGImages/."
_PAINTED = _VOC.format("{} from github.com/naoto0804/cross-domain-detection")
_WANDERLUST = (
    "From oakdata.github.io, unpack the training frames and labels there, so that it holds "
    "Raw/<step>/*.jpg and a parallel folder of <step>/*.json."
)
_CFC = (
    "From github.com/visipedia/caltech-fish-counting, unpack the frames and the MOT annotations "
    "there, so that it holds frames/raw/ and annotations/."
)
_TIMES = {"day": "daytime", "night": "non-daytime", "strict_night": "night"}
_RIVERS = ("kenai-train", "kenai-val", "kenai-rightbank", "kenai-channel", "nushagak", "elwha")


def _builtins() -> dict[str, Builtin]:
    table = {}
    for split in ("train", "val"):
        clear = f"format=cityscapes,split={split}"
        foggy = f"format=foggy_cityscapes,split={split}"
        for name, options, download in [
            (f"cityscapes_fine_instance_seg_{split}", clear, _CLEAR),
            (f"cityscapes_foggy_{split}", foggy, _FOGGY),
            (f"cityscapes_foggy_0.02_{split}", f"{foggy},beta=0.02", _FOGGY),
            # The paper's boxes span each whole polygon, hidden parts included.
            (f"cityscapes_polygon_{split}", f"{clear},boxes=polygon", _CLEAR),
            (f"cityscapes_foggy_polygon_{split}", f"{foggy},boxes=polygon", _FOGGY),
        ]:
            table[name] = Builtin("cityscapes", options, download)
        for name, time in _TIMES.items():
            options = f"format=bdd100k,split={split},timeofday={time}"
            table[f"bdd100k_{name}_{split}"] = Builtin("bdd100k", options, _BDD)
    for year, splits in {2007: "trainval train val test", 2012: "trainval train val"}.items():
        for split in splits.split():
            download = _VOC.format(f"VOCdevkit/VOC{year} of the Pascal VOC {year} download")
            table[f"voc_{year}_{split}"] = Builtin(
                f"VOC{year}", f"format=voc,split={split}", download
            )
    for name, folder in {"Clipart1k": "clipart", "Watercolor": "watercolor"}.items():
        for split in ("train", "test"):
            download = _PAINTED.format(f"{folder}.zip")
            table[f"{name}_{split}"] = Builtin(folder, f"format=voc,split={split}", download)
    for mark in ("2.5", "5", "10", "25", "50", "75", "90"):
        for side in ("until", "after"):
            options = f"format=wanderlust,{side}={mark}"
            table[f"wanderlust_{side}_{mark}"] = Builtin("wanderlust", options, _WANDERLUST)
    for river in _RIVERS:
        table[f"cfc_{river.replace('-', '_')}"] = Builtin("cfc", f"format=cfc,split={river}", _CFC)
    for name in ("unlabelled", "labelled"):
        table[f"cfc_elwha_{name}"] = Builtin("cfc", f"format=cfc,split=elwha-{name}", _CFC)
    return table


BUILTINS = _builtins()
