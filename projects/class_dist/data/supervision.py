"""Incremental supervision: choosing the labelled target clips or images that join the source."""

import hashlib
import logging
import os
from collections.abc import Iterable
from dataclasses import replace
from itertools import groupby

from class_dist.data.clips import Clip
from class_dist.data.dataset import Dataset, Record
from class_dist.errors import UserError
from class_dist.files import opening
from class_dist.seeds import derive_seed

logger = logging.getLogger(__name__)


def choose_labelled(
    pool: Dataset, held_out: Iterable[Dataset], count: int, unit: str, clip_frames: int, seed: int
) -> Dataset:
    """The first `count` of `pool`'s clips or images in an order that depends on `seed` alone.

    Nothing is chosen that is in `held_out`, or from a stretch of video that it covers.
    """
    if unit == "clips" and not pool.clips:
        raise UserError(f"{pool.name} has no clips. To add images, set CLASS_DIST.ADD.UNIT images.")
    units = _clips(pool, clip_frames) if unit == "clips" else [[r] for r in pool.records]
    taken = _held(pool, list(held_out))
    # Ordered before any is set aside, so that another test set changes no more than it must.
    order = sorted(range(len(units)), key=lambda index: derive_seed(seed, "added", index))
    free = [units[i] for i in order if not any(id(record) in taken for record in units[i])]
    if shared := len(units) - len(free):
        logger.warning("%s: %d %s are not added, being scored on.", pool.name, shared, unit)
    if count > len(free):
        raise UserError(
            f"CLASS_DIST.ADD.COUNT is {count}, but {pool.name} has {len(free)} {unit} outside the "
            "test and validation sets."
        )
    return replace(pool, records=[record for records in free[:count] for record in records])


def _clips(pool: Dataset, length: int) -> list[list[Record]]:
    pieces = []
    for _, records in pool.by_clip():
        first = records[0]["frame"]
        numbered = [(length and (record["frame"] - first) // length, record) for record in records]
        pieces += [[r for _, r in piece] for _, piece in groupby(numbered, lambda pair: pair[0])]
    return pieces


def _identities(clip: Clip) -> list[str]:
    """What a clip shares with itself under another path, in other channels, or as a copy."""
    tracks = hashlib.sha256(opening(clip.truth)).hexdigest() if clip.truth else ""
    return [os.path.realpath(clip.media or clip.name), f"{clip.name}|{tracks}"]


def _held(pool: Dataset, held_out: list[Dataset]) -> set[int]:
    """The `id` of each of `pool`'s records that a held-out dataset has a claim on."""
    files = {os.path.realpath(r["file_name"]) for dataset in held_out for r in dataset.records}
    spans: dict[str, list[range]] = {}
    for clip in (clip for dataset in held_out for clip in dataset.clips.values()):
        for identity in _identities(clip):
            spans.setdefault(identity, []).append(clip.span)
    held = {id(r) for r in pool.records if os.path.realpath(r["file_name"]) in files}
    for clip, records in pool.by_clip():
        covered = [span for identity in _identities(clip) for span in spans.get(identity, [])]
        # A test set that lists images does not say where its clips end: they get the whole clip.
        whole = not covered and any(id(record) in held for record in records)
        held |= {id(r) for r in records if whole or any(r["frame"] in span for span in covered)}
    return held
