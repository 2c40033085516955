"""Caltech Fish Counting: sonar clips by location, labelled as tracks or as its own COCO files.

The download has millions of frames, so only the clips that are asked for are ever listed.
"""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from class_dist.data.clips import Clip
from class_dist.data.folders import natural_key, subfolders
from class_dist.data.listing import Box, Entry, Listing, Request
from class_dist.data.readers import sequences
from class_dist.data.readers.values import number
from class_dist.errors import UserError
from class_dist.files import opening, read_json, reading

OPTIONS = (*sequences.OPTIONS, "frames")


def _truths(request: Request) -> dict[str, dict[str, Path]]:
    """By location and clip: <location>/<clip>/gt.txt"""
    found: dict[str, dict[str, Path]] = defaultdict(dict)
    folders = [request.path] if request.path.is_dir() else []
    for _ in range(5):
        for folder in folders:
            files = [folder / "gt.txt", folder / "gt_tiny.txt"]
            if folder.name.lower() != "gt" and (truth := next(filter(Path.is_file, files), None)):
                found[folder.parent.name].setdefault(folder.name, truth)
        folders = [f for parent in folders for f in subfolders(parent) if f.name != "frames"]
    return found


def _is_its_coco(path: Path) -> bool:
    return path.suffix == ".json" and path.is_file() and b'"dir_name"' in opening(path)


def matches(request: Request) -> bool:
    return _is_its_coco(request.path) or any(
        location in _frame_folders(request) or _metadata_file(request, location)
        for location in _truths(request)
    )


def _roots(request: Request) -> list[Path]:
    return [request.path, *request.path.parents[:3]]


def _frame_folders(request: Request) -> dict[str, Path]:
    """By location. The download's own three-channel frames spare converting the raw ones."""
    kinds = ["3-channel", "raw"] if request.options.get("channels") == "3" else ["raw"]
    kinds = [request.options["frames"]] if "frames" in request.options else kinds
    places = [*(f"{parent}{kind}" for kind in kinds for parent in ("frames/", "")), "frames"]
    found: dict[str, Path] = {}
    for folder in filter(Path.is_dir, (root / p for root in _roots(request) for p in places)):
        found = {f.name: f for f in subfolders(folder)} | found
    return {name: f for name, f in found.items() if name not in ("raw", "3-channel", *kinds)}


def _metadata_file(request: Request, location: str) -> Path | None:
    files = (root / "metadata" / f"{location}.json" for root in _roots(request))
    return next(filter(Path.is_file, files), None)


def _metadata(request: Request, location: str) -> dict[str, dict[str, Any]]:
    if (file := _metadata_file(request, location)) is None:
        return {}
    with reading(file):
        return {
            clip["clip_name"]: {
                "stated_size": (int(clip["width"]), int(clip["height"])),
                "stated_rate": float(clip.get("framerate") or 0),
            }
            for clip in read_json(file)
        }


def _fish(row: Sequence[float]) -> tuple[str, str]:
    return "fish", "object"


def _no_frames(request: Request, location: str) -> UserError:
    kind = request.options.get("frames", "raw")
    return UserError(f"{request.path}: there is no folder frames/{kind}/{location}.")


def clips(request: Request) -> list[Clip]:
    locations, folders = _truths(request), _frame_folders(request)
    if "split" in request.options:  # It may name a location that has no labels.
        locations = {name: {} for name in folders} | locations
    truths, location = request.choose_split(locations), request.split
    frames = {f.name: f for f in subfolders(folders[location])} if location in folders else {}
    names = set(frames or truths)
    if request.labels and frames and truths:
        for name in sorted(frames.keys() ^ truths.keys()):
            request.problems.add("clip without both frames and labels, left out", name)
            names.discard(name)
    stated = _metadata(request, location) if request.labels else {}
    found = [
        Clip(n, frames.get(n), truths.get(n), _fish, from_zero=True, **stated.get(n, {}))
        for n in sorted(names, key=natural_key)
    ]
    return sequences.chosen(found, request)


def read(request: Request) -> Listing:
    if _is_its_coco(request.path):
        return _read_coco(request)
    found = clips(request)
    if not all(clip.media for clip in found):
        raise _no_frames(request, request.split)
    return sequences.listing(found, request, ["fish"])


def _read_coco(request: Request) -> Listing:
    """These files count frames and pixels from 1, as the tracks do."""
    if unusable := request.options.keys() - {"frames", "split"}:
        raise UserError(f"{request.path}: {min(unusable)}= needs the tracks. Give the root folder.")
    content, location = read_json(request.path), request.path.parent.name
    if (folder := _frame_folders(request).get(location)) is None:
        raise _no_frames(request, location)
    clips = [Clip(f.name, f, from_zero=True) for f in subfolders(folder)]
    files, entries = {clip.name: clip.files(clip.numbers()) for clip in clips}, {}
    with reading(request.path):
        for image in content["images"]:
            frame, clip = int(Path(image["file_name"]).stem), Path(image["dir_name"]).name
            file = files.get(clip, {}).get(frame, f"{clip}/{frame - 1}.jpg")
            entries[image["id"]] = Entry(str(file), [], image_id=image["id"])
        for label in content["annotations"] if request.labels else []:
            x, y, width, height = map(number, label["bbox"])
            box = Box(x - 1, y - 1, x - 1 + width, y - 1 + height, "fish")
            entries[label["image_id"]].boxes.append(box)
        categories = {category["id"]: "fish" for category in content.get("categories", [])}
    return Listing(list(entries.values()), ["fish"], categories=categories)
