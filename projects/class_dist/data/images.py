"""Decoding images as a viewer shows them."""

import json
import os
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageOps
from tqdm import tqdm

from class_dist.cache import file_stamp, open_cache
from class_dist.errors import UserError

IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".tif", ".tiff", ".webp", ".avif", ".pgm", ".ppm"}
)
MAX_PIXELS = 160_000_000

# Pillow warns from 89 million pixels; MAX_PIXELS is the limit here.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


class UnreadableImage(UserError):
    pass


class ImageHeader(NamedTuple):
    width: int  # Both as displayed, after the EXIF rotation.
    height: int
    orientation: int  # The EXIF code; 5 to 8 swap width and height.


@contextmanager
def _opened(path: str) -> Iterator[Image.Image]:
    too_large = f"it has more than the limit of {MAX_PIXELS:,} pixels"
    try:
        # Given a path, Pillow maps the file into memory, which scrambles a rotated TIFF.
        with open(path, "rb") as file, Image.open(file) as image:
            if image.width * image.height > MAX_PIXELS:
                raise ValueError(too_large)
            yield image
    except Image.DecompressionBombError as error:
        raise UnreadableImage(f"{path}: {too_large}") from error
    except Image.UnidentifiedImageError as error:
        raise UnreadableImage(f"{path}: not an image") from error
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        raise UnreadableImage(f"{path}: {getattr(error, 'strerror', None) or error}") from error


def read_image(path: str) -> Image.Image:
    """The image in 8-bit RGB, upright."""
    with _opened(path) as image:
        upright = ImageOps.exif_transpose(image)
        if upright.mode.startswith(("I", "F")):  # Pillow's own conversion clips these at 255.
            upright = _to_8_bits(np.nan_to_num(np.asarray(upright)))
        return upright.convert("RGB")


def _to_8_bits(pixels: np.ndarray) -> Image.Image:
    """Scale by the narrowest usual range that holds the pixels: sensors store 12 bits in 16."""
    peak = float(pixels.max())
    ranges = (1, 255, 4095, 65535) if pixels.dtype.kind == "f" else (255, 4095, 65535)
    white = next((top for top in ranges if peak <= top), peak)
    return Image.fromarray((pixels.clip(0) * (255 / white)).round().astype(np.uint8))


def _probe(path: str) -> ImageHeader | UnreadableImage:
    try:
        with _opened(path) as image:
            width, height = image.size
            orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
            orientation = int(orientation) if orientation in range(1, 9) else 1
            # Pillow reports a TIFF's size as already turned.
            if orientation >= 5 and image.format != "TIFF":
                width, height = height, width
            image.draft(None, (1, 1))  # A JPEG at an eighth of its size still shows any damage.
            image.load()
    except UnreadableImage as error:
        return error
    return ImageHeader(width, height, orientation)


def probe_images(paths: Sequence[str]) -> list[ImageHeader | UnreadableImage]:
    """Each image's header, or why it does not decode. Sound files are decoded once ever."""
    stamps = [file_stamp(path) if os.path.exists(path) else "" for path in paths]
    results: dict[int, ImageHeader | UnreadableImage] = {}
    with open_cache("images") as cache, ThreadPoolExecutor(os.cpu_count()) as pool:
        for index, stamp in enumerate(stamps):
            if known := cache.get(stamp):
                results[index] = ImageHeader(*json.loads(known))
        new = [index for index in range(len(paths)) if index not in results]
        with tqdm(
            desc="Checking images", total=len(new), delay=2, leave=False, disable=None
        ) as progress:
            for start in range(0, len(new), 512):
                chunk = new[start : start + 512]
                results.update(zip(chunk, pool.map(_probe, [paths[i] for i in chunk]), strict=True))
                with cache.transact():
                    for index in chunk:
                        if isinstance(results[index], ImageHeader):
                            cache[stamps[index]] = json.dumps(results[index])
                progress.update(len(chunk))
    return [results[index] for index in range(len(paths))]
