"""Where messages go: standard error, which leaves standard output to results, and log.txt."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from class_dist.errors import UserError

_LEVELS = {"class_dist": logging.INFO, "detectron2": logging.WARNING, "fvcore": logging.WARNING}


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        record.level = "" if record.levelno < logging.WARNING else f"{record.levelname.title()}: "
        return super().format(record)


def _not_a_users_mistake(record: logging.LogRecord) -> bool:
    """Detectron2's loop logs a traceback for every exception; ours are reported as one message."""
    return not (record.exc_info and isinstance(record.exc_info[1], UserError))


@contextmanager
def _logging_to(handler: logging.Handler, pattern: str) -> Iterator[None]:
    handler.setFormatter(_Formatter(pattern, "%Y-%m-%d %H:%M:%S"))
    handler.addFilter(_not_a_users_mistake)
    for name, level in _LEVELS.items():
        logger = logging.getLogger(name)
        logger.setLevel(logger.level or level)
        logger.addHandler(handler)
    try:
        yield
    finally:
        for name in _LEVELS:
            logging.getLogger(name).removeHandler(handler)
        handler.close()


@contextmanager
def console_log(level: int = logging.INFO) -> Iterator[None]:
    handler = logging.StreamHandler()
    handler.setLevel(level)
    with _logging_to(handler, "%(level)s%(message)s"):
        yield


@contextmanager
def file_log(path: Path) -> Iterator[None]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        handler = logging.FileHandler(path, encoding="utf-8", errors="backslashreplace")
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}.") from error
    with _logging_to(handler, "[%(asctime)s] %(level)s%(message)s"):
        yield
