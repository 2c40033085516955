"""Values in label files, however they were typed."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from class_dist.errors import UserError
from class_dist.files import MAX_FILE_BYTES, reading

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
_PLAIN_ROW = re.compile(r"-?[0-9]+(\.[0-9]+)?(,-?[0-9]+(\.[0-9]+)?)*")


def number(value: Any) -> float:
    """A coordinate, also from text with a decimal comma."""
    return float(value.replace(",", ".") if isinstance(value, str) else value)


def flag(value: Any) -> bool:
    return str(value).strip().lower() in ("1", "1.0", "true", "yes")


def id_key(value: Any) -> str:
    """Converters write one id as 7, 7.0 or "7"."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def numeric_rows(path: Path, columns: int) -> Iterator[tuple[int, list[float]]]:
    """Rows of at least `columns` numbers with their line numbers, below any title or header."""
    heading, begun = None, False
    for line, text in _lines(path):
        if _PLAIN_ROW.fullmatch(text) and text.count(",") >= columns - 1:  # Most rows, quickly.
            cells = text.split(",")
            numbers = list(map(float, cells))
        else:
            cells = _cells(text, columns)
            numbers = [number(cell) for cell in cells if _NUMBER.fullmatch(cell)]
        if not cells or text.startswith("# "):
            continue
        if len(numbers) == len(cells) >= columns:
            begun = True
            yield line, numbers
        elif not begun and _is_heading(text):
            heading = heading or (line, text)
        else:
            raise _not_a_row(path, line, text, columns)
    if heading and not begun:
        raise _not_a_row(path, *heading, columns)


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    """`read_lines`, one at a time: a long clip has millions of rows."""
    with reading(path), path.open(encoding="utf-8-sig") as file:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ValueError(f"it is larger than the limit of {MAX_FILE_BYTES // 2**30} GiB.")
        yield from ((line, text) for line, text in enumerate(map(str.strip, file), 1) if text)


def _is_heading(text: str) -> bool:
    """A title may hold a date, but a damaged row holds more numbers than that, or nothing else."""
    words = re.findall(r"[^\s,;|\"']+", text)
    return sum(bool(_NUMBER.fullmatch(word)) for word in words) < min(len(words), 4)


def _cells(text: str, columns: int) -> list[str]:
    """An empty cell inside a row stays, so that it is refused and shifts no column."""
    # A comma separates only where nothing else does; otherwise it is a decimal mark.
    for separator in (r"[;|]", r"\t", r",\s+|\s+", r"\s*,\s*"):
        cells = [cell.strip(" \t\"'") for cell in re.split(separator, text.rstrip(",;|"))]
        if len(cells) >= columns:
            break
    return cells if any(cells) else []


def _not_a_row(path: Path, line: int, text: str, columns: int) -> UserError:
    return UserError(f"{path}, line {line}: expected {columns} or more numbers, not {text[:80]!r}.")
