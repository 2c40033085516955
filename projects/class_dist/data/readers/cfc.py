"""Caltech Fish Counting: sonar clips by location, labelled as tracks or as its own COCO files."""

from collections import defaultdict
from pathlib import Path

from class_dist.data.folders import images_among, list_files, with_suffix
from class_dist.data.listing import Box, Entry, Listing, Request
from class_dist.data.readers.mot import track_entries
from class_dist.data.readers.values import number
from class_dist.errors import UserError
from class_dist.files import opening, read_json, reading

OPTIONS = ("split", "frames")


def _track_files(request: Request) -> list[Path]:
    """<location>/<clip>/gt.txt"""
    files = with_suffix(request.files, "gt.txt", "gt_tiny.txt")
    return [f for f in files if f.stem in ("gt", "gt_tiny") and f.parent.name.lower() != "gt"]


def _is_its_coco(path: Path) -> bool:
    return path.suffix == ".json" and path.is_file() and b'"dir_name"' in opening(path)


def matches(request: Request) -> bool:
    return _is_its_coco(request.path) or any(
        _frames_folder(request, file.parents[1].name) for file in _track_files(request)[:20]
    )


def _frames_folder(request: Request, location: str) -> Path | None:
    kind = request.options.get("frames", "raw")
    for root in (request.path, *request.path.parents[:3]):
        for folder in (root / "frames" / kind, root / kind, root / "frames"):
            if (folder / location).is_dir():
                return folder / location
    return None


def _clips(request: Request, location: str) -> dict[str, dict[int, Path]]:
    """Each clip's images by frame number. Frame n is the file n − 1."""
    folder = _frames_folder(request, location)
    if folder is None:
        kind = request.options.get("frames", "raw")
        raise UserError(f"{request.path}: there is no folder frames/{kind}/{location}.")
    clips: dict[str, dict[int, Path]] = defaultdict(dict)
    for image in images_among(list_files(folder)):
        if image.stem.isdecimal():
            clips[image.parent.name][int(image.stem) + 1] = image
    return clips


def read(request: Request) -> Listing:
    if _is_its_coco(request.path):
        return _read_coco(request)
    locations: dict[str, dict[str, Path]] = defaultdict(dict)
    for file in _track_files(request):
        locations[file.parents[1].name].setdefault(file.parent.name, file)
    truths = request.choose_split(locations)
    clips, entries = _clips(request, request.split), []
    if not request.labels:
        return Listing.of_images(image for frames in clips.values() for image in frames.values())
    for clip in sorted(clips.keys() ^ truths.keys()):
        request.problems.add("clip without both frames and labels, left out", clip)
    for clip, frames in clips.items():
        if clip in truths:
            entries += track_entries(truths[clip], frames, lambda row: ("fish", False), request)
    return Listing(entries, ["fish"])


def _read_coco(request: Request) -> Listing:
    """These files count frames and pixels from 1, as the tracks do."""
    content, clips = read_json(request.path), _clips(request, request.path.parent.name)
    entries = {}
    with reading(request.path):
        for image in content["images"]:
            frame, clip = int(Path(image["file_name"]).stem), Path(image["dir_name"]).name
            file = clips[clip].get(frame, f"{clip}/{frame - 1}.jpg")
            entries[image["id"]] = Entry(str(file), [], image_id=image["id"])
        for label in content["annotations"] if request.labels else []:
            x, y, width, height = map(number, label["bbox"])
            box = Box(x - 1, y - 1, x - 1 + width, y - 1 + height, "fish")
            entries[label["image_id"]].boxes.append(box)
        categories = {category["id"]: "fish" for category in content.get("categories", [])}
    return Listing(list(entries.values()), ["fish"], categories=categories)
