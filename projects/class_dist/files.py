"""Reading users' files with errors that name them, and writing ours atomically."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any
from xml.etree import ElementTree

import yaml

from class_dist.errors import UserError

MAX_FILE_BYTES = 8 * 2**30


@contextmanager
def reading(path: Path | str) -> Iterator[None]:
    """Report whatever shows that `path` is missing or malformed as the user's mistake."""
    try:
        yield
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror or error}.") from error
    except UnicodeDecodeError as error:
        raise UserError(f"Cannot read {path}: it is not UTF-8 text. Save it as UTF-8.") from error
    except RecursionError as error:
        raise UserError(f"Cannot read {path}: it is nested too deeply.") from error
    except KeyError as error:
        raise UserError(f"Cannot read {path}: an entry lacks {error}.") from error
    except (TypeError, AttributeError, IndexError) as error:
        raise UserError(f"Cannot read {path}: its structure is unexpected ({error}).") from error
    except (
        ValueError,
        OverflowError,
        LookupError,
        ElementTree.ParseError,
        yaml.YAMLError,
    ) as error:
        raise UserError(f"Cannot read {path}: {error}") from error


def _read_bytes(path: Path) -> bytes:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise UserError(f"{path} is larger than the limit of {MAX_FILE_BYTES // 2**30} GiB.")
    return path.read_bytes()


def opening(path: Path) -> bytes:
    """Enough of a file to tell its format by an ASCII keyword, which UTF-16 pads with zeros."""
    with reading(path), path.open("rb") as file:
        return file.read(2**16).replace(b"\0", b"")


def read_json(path: Path) -> Any:
    with reading(path):
        return json.loads(_read_bytes(path))


def read_yaml(path: Path) -> Any:
    """Every scalar stays a string, so that a class called `no` or `007` keeps its name."""
    with reading(path):
        return yaml.load(_read_bytes(path), Loader=yaml.BaseLoader)


def read_xml(path: Path) -> ElementTree.Element:
    with reading(path):
        return ElementTree.fromstring(_read_bytes(path).lstrip())


def read_lines(path: Path) -> list[tuple[int, str]]:
    """The lines that are not blank, stripped, each with its number."""
    with reading(path):
        lines = _read_bytes(path).decode("utf-8-sig").splitlines()
    return [(number, line.strip()) for number, line in enumerate(lines, 1) if line.strip()]


@contextmanager
def atomic_write(path: Path) -> Iterator[IO[bytes]]:
    """A file that replaces `path` once it is whole and on the disk, or not at all."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}.") from error


def require_empty(folder: Path) -> None:
    """Before filling `folder`, so that nothing of the user's is replaced."""
    with reading(folder):
        if folder.exists() and any(folder.iterdir()):
            raise UserError(f"{folder} is not empty. Choose a new folder.")


def copy_file(source: str | Path, path: Path) -> None:
    with atomic_write(path) as new, open(source, "rb") as old:
        shutil.copyfileobj(old, new)


def write_text(path: Path, text: str) -> None:
    with atomic_write(path) as file:
        file.write(text.encode())
