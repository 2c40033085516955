"""The per-user cache of what is slow to derive from a file."""

import os
from pathlib import Path

import diskcache
import platformdirs

from class_dist.errors import UserError


def cache_dir() -> Path:
    return Path(os.environ.get("CLASS_DIST_CACHE") or platformdirs.user_cache_dir("class-dist"))


def open_cache(name: str) -> diskcache.Cache:
    """Store only strings and bytes in it: anything else would be pickled."""
    try:
        return diskcache.Cache(cache_dir() / name, size_limit=16 * 2**30)
    except OSError as error:
        raise UserError(
            f"Cannot use the cache in {cache_dir()}: {error.strerror}. "
            "Set CLASS_DIST_CACHE to a folder that you can write to."
        ) from error


def file_stamp(path: str | Path) -> str:
    """A key that changes with the file, also when a copy keeps the size and modification time."""
    stat = os.stat(path)
    return f"{os.path.abspath(path)!a}|{stat.st_size}|{stat.st_mtime_ns}|{stat.st_ctime_ns}"
