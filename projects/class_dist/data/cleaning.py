"""From what the label files state to dataset dicts that agree with the images."""

import math
import os

from class_dist.data.dataset import (
    XYXY_ABS,
    Dataset,
    Problems,
    Record,
    class_indices,
    distinct_classes,
)
from class_dist.data.folders import natural_key
from class_dist.data.images import ImageHeader, UnreadableImage, probe_images
from class_dist.data.listing import Box, Entry, Listing, Request
from class_dist.errors import UserError


def clean(name: str, format: str, listing: Listing, request: Request, verify: bool) -> Dataset:
    """Without `verify`, images whose size the labels fix are not opened, and need not exist."""
    problems, entries = request.problems, listing.entries
    labelled = listing.labelled and request.labels
    if not labelled:
        # The order, too, must not depend on which label file listed the images.
        places = {entry.file: entry.place for entry in entries}
        entries = [Entry(file, [], place=places[file]) for file in sorted(places, key=natural_key)]
    declared = listing.classes if labelled else []
    named = [*declared, *sorted({box.name for entry in entries for box in entry.boxes})]
    classes = distinct_classes(named)
    class_id = dict(zip(named, class_indices(named, classes), strict=True))

    trusted = listing.sizes_binding and not verify
    to_open = [entry.file for entry in entries if not (trusted and entry.size)]
    headers = dict(zip(to_open, probe_images(to_open), strict=True))
    records, clips = [], {}
    for position, entry in enumerate(entries, 1):
        header = headers.get(entry.file) or ImageHeader(*entry.size or (0, 0), orientation=1)
        if isinstance(header, UnreadableImage):
            problems.add("unreadable image, left out", header)
            continue
        boxes = _in_pixels(entry, header, listing, problems)
        if boxes is None:
            continue
        records.append(
            {
                "file_name": entry.file,
                "image_id": position if entry.image_id is None else entry.image_id,
                "width": header.width,
                "height": header.height,
                "annotations": _annotations(boxes, entry.file, header, class_id, problems),
            }
        )
        if entry.place:
            clip, frame = entry.place
            records[-1].update(clip=clip.key, frame=frame)
            clips[clip.key] = clip
    if not records:
        raise UserError("\n".join([f"{name} has no usable images.", *problems.lines(3)]))
    categories = (labelled and listing.categories) or dict(enumerate(classes, 1))
    return Dataset(
        name,
        format,
        classes,
        records,
        labelled,
        request.split,
        (),
        problems,
        categories,
        clips,
        labelled and listing.supervised,
    )


def _in_pixels(
    entry: Entry, header: ImageHeader, listing: Listing, problems: Problems
) -> list[Box] | None:
    """The boxes on the image as it is displayed, or None if their place cannot be known."""
    width, height = header.width, header.height
    if listing.normalised:
        return [
            Box(box.x0 * width, box.y0 * height, box.x1 * width, box.y1 * height, *box[4:])
            for box in entry.boxes
        ]
    if not entry.boxes or entry.size in (None, (width, height)):
        return entry.boxes
    if header.orientation >= 5 and entry.size == (height, width):
        problems.add("image labelled before its EXIF rotation, boxes turned with it", entry.file)
        return [_turned(box, header) for box in entry.boxes]
    if listing.sizes_binding:
        where = f"{entry.file} is {(width, height)}, not {entry.size}"
        problems.add("image of another size than its labels record, left out", where)
        return None
    return entry.boxes


def _turned(box: Box, header: ImageHeader) -> Box:
    """EXIF orientations 5 to 8 are a transposition, then none, one or both of the two flips."""
    x0, y0, x1, y1 = box.y0, box.x0, box.y1, box.x1
    if header.orientation in (6, 7):
        x0, x1 = header.width - x1, header.width - x0
    if header.orientation in (7, 8):
        y0, y1 = header.height - y1, header.height - y0
    return Box(x0, y0, x1, y1, box.name, box.ignored)


def _annotations(
    boxes: list[Box], file: str, header: ImageHeader, class_id: dict[str, int], problems: Problems
) -> list[Record]:
    annotations = []
    for box in dict.fromkeys(boxes):
        x0, x1 = max(min(box.x0, box.x1), 0.0), min(max(box.x0, box.x1), float(header.width))
        y0, y1 = max(min(box.y0, box.y1), 0.0), min(max(box.y0, box.y1), float(header.height))
        if not (math.isfinite(box.x0 + box.y0 + box.x1 + box.y1) and x0 < x1 and y0 < y1):
            problems.add("box with no area in its image, left out", _where(box, file))
            continue
        if abs(box.x1 - box.x0) - (x1 - x0) > 1.01 or abs(box.y1 - box.y0) - (y1 - y0) > 1.01:
            problems.add("box past the image's edge, clipped", _where(box, file))
        annotations.append(
            {
                "bbox": [x0, y0, x1, y1],
                "bbox_mode": XYXY_ABS,
                "category_id": class_id[box.name],
                "iscrowd": int(box.ignored),
            }
        )
    for _ in range(len(boxes) - len(set(boxes))):
        problems.add("box listed twice, kept once", file)
    return annotations


def _where(box: Box, file: str) -> str:
    return f"{box.name} at {box.x0:g},{box.y0:g},{box.x1:g},{box.y1:g} in {os.path.basename(file)}"
