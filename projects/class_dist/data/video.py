"""A video's frames as image files, which training can read in any order."""

import hashlib
import shutil
from itertools import count
from pathlib import Path

from filelock import FileLock
from tqdm import tqdm

from class_dist.cache import cache_dir, file_stamp
from class_dist.data.folders import list_files
from class_dist.data.images import MAX_PIXELS
from class_dist.errors import UserError

VIDEO_SUFFIXES = (".mp4", ".avi", ".mov", ".mkv", ".webm", ".m4v", ".mpg", ".mpeg", ".wmv", ".mts")


class UnreadableVideo(UserError):
    pass


def video_frames(video: Path, every: int = 1) -> list[Path]:
    """Every `every`-th frame from the first, decoded into the cache on first use."""
    if not video.is_file():
        raise UnreadableVideo(f"{video}: no such file")
    digest = hashlib.sha256(f"{file_stamp(video)}|{every}".encode()).hexdigest()[:16]
    # The name leads, so that frames sort as their videos do.
    folder = cache_dir() / "frames" / f"{video.stem[:50]}-{digest}"
    with FileLock(f"{folder}.lock"):
        if not folder.is_dir():
            partial = Path(f"{folder}.partial")
            partial.mkdir(parents=True, exist_ok=True)
            try:
                _extract(video, partial, every)
                partial.rename(folder)
            finally:
                shutil.rmtree(partial, ignore_errors=True)
    return list_files(folder)


def _extract(video: Path, folder: Path, every: int) -> None:
    import cv2  # Slow to import, and most datasets have no video.

    capture = cv2.VideoCapture(str(video))
    try:
        capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)  # Its default differs between releases.
        pixels = capture.get(cv2.CAP_PROP_FRAME_WIDTH) * capture.get(cv2.CAP_PROP_FRAME_HEIGHT)
        if pixels > MAX_PIXELS:
            raise UnreadableVideo(f"{video}: it has more than the limit of {MAX_PIXELS:,} pixels")
        # The header's frame count can be wrong, so decode until the frames end.
        for index in tqdm(count(), f"Decoding {video.name}", delay=2, leave=False, disable=None):
            if not capture.grab():
                break
            if index % every == 0:
                frame = folder / f"{index + 1:06d}.jpg"
                if not cv2.imwrite(str(frame), capture.retrieve()[1]):
                    raise UserError(f"Cannot write {frame}. Is the disk full?")
    finally:
        capture.release()
    if index == 0:
        raise UnreadableVideo(f"{video}: no frame can be decoded")
