"""What a reader is asked, and what it answers: a dataset as its label files state it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar

from class_dist.data.clips import Clip
from class_dist.data.dataset import Problems
from class_dist.data.folders import images_among, list_files
from class_dist.errors import UserError

Role = Literal["train", "val", "test"]
T = TypeVar("T")

_SPLIT_FOLDER = re.compile(r"(train(ing|val)?|val(id|idation)?|test(ing)?)\d*", re.IGNORECASE)
_SPLITS_FOR: dict[Role, tuple[str, ...]] = {
    "train": ("train", "training", "trainval"),
    "val": ("val", "valid", "validation"),
    "test": ("test", "testing", "val", "valid", "validation"),
}


class Box(NamedTuple):
    """Continuous, zero-based corners: a box around a whole image is (0, 0, width, height)."""

    x0: float
    y0: float
    x1: float
    y1: float
    name: str
    ignored: bool = False


class Entry(NamedTuple):
    file: str
    boxes: list[Box]
    size: tuple[int, int] | None = None  # (width, height), as the labels record it.
    image_id: Any = None
    place: tuple[Clip, int] | None = None  # Its clip, and its frame number there.


@dataclass
class Listing:
    entries: list[Entry]
    classes: list[str] = field(default_factory=list)  # Those declared; boxes may name more.
    labelled: bool = True
    normalised: bool = False  # Coordinates are fractions of the image's size.
    sizes_binding: bool = False  # Boxes cannot be trusted on an image of another size.
    categories: dict[Any, str] = field(default_factory=dict)
    supervised: bool = False  # As in Dataset.

    @classmethod
    def of_images(cls, files: Iterable[Path | str]) -> "Listing":
        return cls([Entry(str(file), []) for file in files], labelled=False)


@dataclass
class Request:
    path: Path
    role: Role = "train"
    labels: bool = True  # False asks for the images alone, whatever state the labels are in.
    options: dict[str, str] = field(default_factory=dict)
    problems: Problems = field(default_factory=Problems)
    split: str = ""  # Set by `choose_split`.

    @cached_property
    def files(self) -> list[Path]:
        """Every file under the path, or the path if it is a file."""
        return list_files(self.path) if self.path.is_dir() else [self.path]

    @cached_property
    def images(self) -> list[Path]:
        return images_among(self.files)

    def in_split(self, files: list[Path]) -> list[Path]:
        """Those of one split, if all of `files` lie in folders named like train/ and val/."""
        groups = defaultdict(list)
        for file in files:
            folders = file.parts[len(self.path.parts) : -1]
            groups[next(filter(_SPLIT_FOLDER.fullmatch, folders), "")].append(file)
        if "" in groups and "split" not in self.options:
            return files
        groups.pop("", None)
        return self.choose_split(groups) if files else files

    def choose_split(self, splits: Mapping[str, T]) -> T:
        """The split that was stated, else the only one, else the one that suits the role."""
        by_name = {name.casefold(): name for name in splits}
        wanted: tuple[str, ...] = _SPLITS_FOR[self.role]
        if "split" in self.options:
            wanted = (self.options["split"].casefold(),)
        elif len(splits) == 1:
            wanted = tuple(by_name)
        for name in wanted:
            # Failing the name itself, it may be one word of a longer one: `instances_train2017`.
            holding = [full for key, full in by_name.items() if name in re.findall("[a-z]+", key)]
            found = [by_name[name]] if name in by_name else holding
            if len(found) == 1:
                self.split = found[0]
                return splits[found[0]]
            if found:
                break
        raise UserError(
            f"{self.path} holds the splits {', '.join(sorted(splits)) or '(none)'}. "
            f"Name one, as in {self.path}::split={min(splits, default='NAME')}"
        )
