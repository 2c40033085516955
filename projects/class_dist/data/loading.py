"""From a catalog name or a path to a checked dataset."""

import difflib
import logging
import os
import sys
from dataclasses import replace
from pathlib import Path
from types import ModuleType

from class_dist.data.builtin import BUILTINS
from class_dist.data.cleaning import clean
from class_dist.data.clips import Clip
from class_dist.data.dataset import Dataset
from class_dist.data.listing import Request, Role
from class_dist.data.readers import READERS, cfc, mot
from class_dist.errors import UserError

logger = logging.getLogger(__name__)

_CLIP_FORMATS = [name for name, reader in READERS.items() if hasattr(reader, "clips")]


def datasets_root() -> Path:
    return Path(os.environ.get("DETECTRON2_DATASETS", "datasets")).expanduser()


def load_dataset(
    name: str | Path, role: Role = "train", *, labels: bool = True, verify: bool = True
) -> Dataset:
    """Read a dataset, and check it against its images.

    Args:
        name: a catalog name, or a path with any options, as in `data::format=voc,split=val`.
            A relative path is looked for here, then under $DETECTRON2_DATASETS.
        role: picks the split, where the path holds several and states none.
        labels: False reads the images alone.
        verify: False skips decoding the images where the labels fix their sizes.
    """
    name = str(name)
    if catalog := _catalog_with(name):
        return catalog.load_registered(name, role, labels, verify)
    return load_location(name, name, role, labels, verify)


def load_clips(name: str | Path, role: Role = "test", *, labels: bool = True) -> list[Clip]:
    """The clips that `load_dataset` would read, without listing or decoding their frames."""
    catalog = _catalog_with(name := str(name))
    location = catalog.location_of(name) if catalog else name
    if location:
        format, request = _request(location, role, labels)
        formats = [format] if format else [f for f in _CLIP_FORMATS if READERS[f].matches(request)]
        if formats and formats[0] in _CLIP_FORMATS:
            _check_options(name, formats[0], request)
            if "limit" in request.options:
                raise UserError(f"{name}: limit= is for training. Use every=, span= or clips=.")
            clips = READERS[formats[0]].clips(request)
            for line in request.problems.lines(most=20):
                logger.warning("%s: %s", name, line)
            if clips:
                return clips
    raise UserError(f"{name} holds no clips: no video, folder of frames or MOTChallenge sequence.")


def load_truth_clips(name: str | Path) -> list[Clip]:
    """`load_clips`, which also takes one gt.txt, or a folder of `<clip>.txt` or `<clip>/gt.txt`."""
    place, _, stated = str(name).partition("::")
    if path := None if _catalog_with(str(name)) else _find(place):
        if path.is_file() and path.name.lower() in ("gt.txt", "gt_tiny.txt"):
            folder = path.parents[1] if path.parent.name.lower() == "gt" else path.parent
            if (folder != path.parent and path.stem == "gt") or cfc.matches(Request(folder)):
                return load_clips(f"{folder}::{stated}")
        request = Request(path, "test", options=_options(place, stated)[1])
        if path.is_file() or not (cfc.matches(request) or mot.matches(request)):
            _check_options(place, "mot", request)
            return mot.bare_clips(request)
    return load_clips(name)


def _catalog_with(name: str) -> ModuleType | None:
    # Nothing is in the catalog before Detectron2 is imported, and importing it takes seconds.
    ours = name.partition("::")[0] in BUILTINS
    if "detectron2.data" in sys.modules or not (ours or _find(name)):
        from class_dist.data import catalog

        if name in catalog.DatasetCatalog:
            return catalog
    return None


def _find(location: str) -> Path | None:
    path = Path(location.partition("::")[0]).expanduser()
    found = [
        place for place in (path, datasets_root() / path) if location and os.path.exists(place)
    ]
    return Path(os.path.abspath(found[0])) if found else None


def _options(name: str, stated: str) -> tuple[str, dict[str, str]]:
    """The format, if stated, and the other options."""
    pairs = (option.partition("=") for option in stated.split(",") if option.strip())
    options = {key.strip().lower(): value.strip() for key, _, value in pairs}
    format = options.pop("format", "").lower()
    if format and format not in READERS:
        raise UserError(f"{name}: the formats are {', '.join(READERS)}; not {format!r}.")
    return format, options


def _request(location: str, role: Role, labels: bool) -> tuple[str, Request]:
    """For a built-in name or a path with options: the format, if stated, and what to ask it."""
    place, _, stated = location.partition("::")
    if builtin := BUILTINS.get(place):
        format, options = _options(location, f"{builtin.options},{stated}")
        paths = [(datasets_root() / folder).absolute() for folder in builtin.folders]
        for path in filter(Path.exists, paths):
            if READERS[format].matches(request := Request(path, role, labels, options)):
                return format, request
        raise UserError(f"{place} is missing from {paths[0]}. {builtin.download}")
    if found := _find(place):
        format, options = _options(location, stated)
        return format, Request(found, role, labels, options)
    near = difflib.get_close_matches(place, BUILTINS, n=1, cutoff=0.8)
    raise UserError(
        f"{place} is not a catalog name, and not a path here or under {datasets_root()} "
        f"($DETECTRON2_DATASETS).{f' Did you mean {near[0]}?' if near else ''}"
    )


def load_location(name: str, location: str, role: Role, labels: bool, verify: bool) -> Dataset:
    """`load_dataset`, without asking the catalog."""
    format, request = _request(location, role, labels)
    format, *others = [format] if format else _recognise(request)
    _check_options(name, format, request)
    dataset = clean(name, format, READERS[format].read(request), request, verify)
    return replace(dataset, other_formats=others)


def _check_options(name: str, format: str, request: Request) -> None:
    if unknown := request.options.keys() - READERS[format].OPTIONS:
        known = ", ".join(("format", *READERS[format].OPTIONS))
        raise UserError(f"{name}: the options for {format} are {known}; not {min(unknown)!r}.")


def _recognise(request: Request) -> list[str]:
    formats = [name for name, reader in READERS.items() if reader.matches(request)]
    if not formats:
        raise UserError(
            f"{request.path} holds no images, no videos and no labels of a known format."
        )
    # Any folder with images can be read as images, and any JSON file is tried as COCO.
    return (
        formats[:1]
        if request.path.is_file()
        else [formats[0], *(f for f in formats[1:] if f != "images")]
    )
