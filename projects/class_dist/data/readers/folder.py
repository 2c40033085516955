"""Images and videos without labels: one file, or a folder at any depth."""

from class_dist.data.clips import Clip
from class_dist.data.folders import natural_key, with_suffix
from class_dist.data.listing import Listing, Request
from class_dist.data.readers import sequences
from class_dist.data.video import VIDEO_SUFFIXES

OPTIONS = sequences.OPTIONS


def matches(request: Request) -> bool:
    return bool(request.images or with_suffix(request.files, *VIDEO_SUFFIXES))


def clips(request: Request) -> list[Clip]:
    """Each video is a clip, and so is each folder of images."""
    media = request.in_split(request.images + with_suffix(request.files, *VIDEO_SUFFIXES))
    if request.path.is_file():
        return sequences.chosen([Clip(request.path.stem, request.path)], request)
    videos = {video: video.stem for video in with_suffix(media, *VIDEO_SUFFIXES)}
    folders = {file.parent for file in media if file not in videos}
    names = videos | {f: (f.parent if f.name.lower() == "img1" else f).name for f in folders}
    found = [Clip(names[place], place) for place in sorted(names, key=natural_key)]
    return sequences.chosen(found, request)


def read(request: Request) -> Listing:
    for file in with_suffix(request.files, ".heic", ".heif", ".gif", ".dng", ".cr2", ".nef"):
        request.problems.add("image type that is not supported, left out", file)
    if request.labels:
        for file in with_suffix(request.files, ".json", ".xml", ".csv"):
            request.problems.add("possible label file, not read as any format", file)
    return sequences.listing(clips(request), request)
