"""A clip: numbered frames from a video or a folder, and its tracks if it has any."""

import hashlib
import io
import logging
import re
import sys
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

from filelock import FileLock
from PIL import Image
from tqdm import tqdm

from class_dist.cache import cache_dir, file_stamp
from class_dist.data import video
from class_dist.data.channels import Frames, is_grey, three_channels
from class_dist.data.folders import images_among, list_files
from class_dist.data.images import UnreadableImage, read_image
from class_dist.errors import UserError
from class_dist.files import reading

logger = logging.getLogger(__name__)

WHOLE = range(1, sys.maxsize)
# From a row of the truth to its class name and what the row is: "object", "ignored" or
# "distractor". None for a class that is not scored.
Naming = Callable[[Sequence[float]], tuple[str, str] | None]


@dataclass(frozen=True)
class Clip:
    """Frames count from 1. Nothing is listed or decoded until it is asked for, and none is kept."""

    name: str
    media: Path | None  # A video, a folder of frames, or one image. None with only the truth.
    truth: Path | None = None  # Rows of `frame,id,left,top,width,height,…`.
    naming: Naming = lambda row: ("object", "object")
    stated_size: tuple[int, int] | None = None  # (width, height), from the metadata.
    stated_rate: float | None = None  # Frames per second, likewise.
    from_zero: bool = False  # Frame n is the file n − 1, even if there is no file 0.
    span: range = WHOLE  # The frames that belong to it.
    every: int = 1
    convert: bool = False  # To three channels.

    @cached_property
    def key(self) -> str:
        return f"{self.media}:{self.span.start}"

    @cached_property
    def is_video(self) -> bool:
        return self._media.suffix.lower() in video.VIDEO_SUFFIXES and not self._media.is_dir()

    @property
    def _media(self) -> Path:
        if self.media is None:
            raise UserError(f"The clip {self.name} has no frames: it needs images, or one video.")
        return self.media

    def _stored(self) -> dict[int, Path]:
        """A folder's images by frame number."""
        media = self._media
        images = images_among(list_files(media, deep=False)) if media.is_dir() else [media]
        # More digits than these are a time.
        numbered = {int(f.stem): f for f in images if re.fullmatch("0*[0-9]{1,8}", f.stem)}
        # Frames that CVAT exports keep the names they came with, and count in their order.
        if len(numbered) < len(images) and not (self.from_zero and numbered):
            numbered = dict(enumerate(images, 1))
        shift = self.from_zero or 0 in numbered
        return {n + shift: image for n, image in numbered.items() if n + shift in self.span}

    def numbers(self) -> Sequence[int]:
        """Those of the frames that `images` gives."""
        numbers: Sequence[int] = self.span
        if self.media and self.is_video:
            numbers = range(
                self.span.start, min(self.span.stop, video.count_frames(self.media) + 1)
            )
        elif self.media:
            numbers = list(self._stored())
        return numbers[: -1 if self._converts() else None : self.every]

    def images(self) -> Frames:
        if not self._converts():
            return self._raw(self.every)
        # Through JPEG, as in training: it blurs the channels into each other.
        return ((n, Image.open(io.BytesIO(_jpeg(i)))) for n, i in self._converted(self.every))

    def _raw(self, every: int = 1) -> Frames:
        if self.is_video:
            yield from video.decode(self._media, self.span[::every], self.span[-1])
            return
        for number, file in islice(self._stored().items(), 0, None, every):
            try:
                yield number, read_image(str(file))
            except UnreadableImage as error:
                logger.warning("Skipping a frame that cannot be read: %s", error)

    def _converts(self) -> bool:
        """Frames in colour have their three channels already."""
        firsts = islice(self._raw(), 1) if self.convert and self.media else ()
        return any(is_grey(image) for _, image in firsts)

    def _converted(self, every: int = 1) -> Frames:
        with reading(self._media):
            yield from islice(three_channels(self._raw), 0, None, every)

    def size(self) -> tuple[int, int] | None:
        firsts = islice(self._raw(), 1) if self.media else ()
        return next((image.size for _, image in firsts), self.stated_size)

    def frame_rate(self) -> float:
        rate = video.frame_rate(self._media) if self.is_video else self.stated_rate
        return (rate if rate and 0 < rate <= 1000 else 10) / self.every

    def files(self, numbers: Collection[int]) -> dict[int, Path]:
        """Frames as image files, which training can read in any order.

        Those that must be decoded or converted are written to the cache on first use.
        """
        converts = self._converts()
        if not converts and not self.is_video:
            stored = self._stored()
            return {number: stored[number] for number in numbers}
        digest = hashlib.sha256(repr(converts and self.span).encode())
        for file in [self._media] if self.is_video else self._stored().values():
            with reading(file):
                digest.update(file_stamp(file).encode())
        # The name leads, so that frames sort as their clips do.
        folder = cache_dir() / "frames" / f"{self.name[:50]}-{digest.hexdigest()[:16]}"
        files = {number: folder / f"{number:06d}.jpg" for number in numbers}
        with FileLock(f"{folder}.lock"):
            if missing := {number: file for number, file in files.items() if not file.exists()}:
                decoded = video.decode(self._media, missing, max(missing))
                _store(self._converted() if converts else decoded, missing, self.name)
        return files


def _jpeg(image: Image.Image) -> bytes:
    image.save(buffer := io.BytesIO(), "JPEG", quality=95)
    return buffer.getvalue()


def _store(frames: Frames, files: dict[int, Path], name: str) -> None:
    for number, image in tqdm(frames, f"Decoding {name}", delay=2, leave=False, disable=None):
        if file := files.get(number):
            partial = file.with_name(".partial")
            try:
                file.parent.mkdir(exist_ok=True)
                partial.write_bytes(_jpeg(image))
                partial.replace(file)
            except OSError as error:
                raise UserError(f"Cannot write {file}: {error.strerror}.") from error
