"""Images and videos without labels: one file, or a folder at any depth."""

from class_dist.data.folders import images_among, with_suffix
from class_dist.data.listing import Listing, Request
from class_dist.data.video import VIDEO_SUFFIXES, UnreadableVideo, video_frames
from class_dist.errors import UserError

OPTIONS = ("split", "every")


def matches(request: Request) -> bool:
    return bool(request.images or with_suffix(request.files, *VIDEO_SUFFIXES))


def read(request: Request) -> Listing:
    every = request.options.get("every", "1")
    if not every.isdecimal() or int(every) < 1:
        raise UserError(f"{request.path}: every= takes a whole number from 1, not {every!r}.")
    media = request.in_split(request.images + with_suffix(request.files, *VIDEO_SUFFIXES))
    files = images_among(media)[:: int(every)]
    for video in with_suffix(media, *VIDEO_SUFFIXES):
        try:
            files += video_frames(video, int(every))
        except UnreadableVideo as error:
            request.problems.add("unreadable video, left out", error)
    for file in with_suffix(request.files, ".heic", ".heif", ".gif", ".dng", ".cr2", ".nef"):
        request.problems.add("image type that is not supported, left out", file)
    if request.labels:
        for file in with_suffix(request.files, ".json", ".xml", ".csv"):
            request.problems.add("possible label file, not read as any format", file)
    return Listing.of_images(files)
