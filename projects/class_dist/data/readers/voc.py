"""Pascal VOC: the devkit's layout, or loose XML files beside the images or in any folder."""

import re
from pathlib import Path
from xml.etree.ElementTree import Element

from class_dist.data.folders import name_key, pair_by_stem, with_suffix
from class_dist.data.listing import Box, Entry, Listing, Request
from class_dist.data.readers.values import flag, number
from class_dist.files import opening, read_lines, read_xml, reading

OPTIONS = ("split",)
_ROOT_TAG = re.compile(rb"<annotation[\s>/]", re.IGNORECASE)
_MASK_FOLDERS = ("SegmentationClass", "SegmentationObject")


def matches(request: Request) -> bool:
    files = with_suffix(request.files, ".xml")[:20]
    return bool(_image_sets(request)) or any(_ROOT_TAG.search(opening(file)) for file in files)


def _image_sets(request: Request) -> dict[str, Path]:
    lists = [
        file
        for file in with_suffix(request.files, ".txt")
        if [part.lower() for part in file.parts[-3:-1]] == ["imagesets", "main"]
    ]
    # car_train.txt and its like are the classification task's.
    stems = {file.stem for file in lists}
    lists = [f for f in lists if "_" not in f.stem or f.stem.rsplit("_", 1)[1] not in stems]
    several = len({file.parent for file in lists}) > 1
    return {f"{file.parts[-4]}/{file.stem}" if several else file.stem: file for file in lists}


def read(request: Request) -> Listing:
    images = [image for image in request.images if image.parent.name not in _MASK_FOLDERS]
    label_files = with_suffix(request.files, ".xml")
    if image_sets := _image_sets(request):
        list_file = request.choose_split(image_sets)
        devkit = list_file.parents[2]
        label_files = [file for file in label_files if file.is_relative_to(devkit)]
        images = [image for image in images if image.is_relative_to(devkit)]
        chosen = _listed(list_file, images, request)
    else:
        chosen = request.in_split(images)
    if not request.labels or not label_files:
        return Listing.of_images(chosen)

    pairs = pair_by_stem(images, label_files)
    for file in sorted(set(label_files) - set(pairs.values())):
        request.problems.add("label file without an image, left out", file)
    entries = []
    for image in chosen:
        if image in pairs:
            entries.append(_entry(image, pairs[image]))
        else:
            request.problems.add("image without a label file, taken as empty", image)
            entries.append(Entry(str(image), []))
    return Listing(entries)


def _listed(list_file: Path, images: list[Path], request: Request) -> list[Path]:
    by_name = {name_key(name): image for image in images for name in (image.stem, image.name)}
    chosen = []
    for line, text in read_lines(list_file):
        if image := by_name.get(name_key(text.replace("\\", "/").rsplit("/", 1)[-1])):
            chosen.append(image)
        else:
            request.problems.add("listed image that is missing", f"{text} ({list_file}:{line})")
    return list(dict.fromkeys(chosen))


def _entry(image: Path, file: Path) -> Entry:
    root = read_xml(file)
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    with reading(file):
        if root.tag != "annotation":
            raise ValueError(f"its root is <{root.tag}>, not VOC's <annotation>.")
        boxes = [_box(element) for element in root.findall("object")]
        # Only a hint of which way up the labeller saw the image, so any value will do.
        sides = [(root.findtext(f"size/{side}") or "").strip() for side in ("width", "height")]
        size = (int(sides[0]), int(sides[1])) if all(map(str.isdecimal, sides)) else None
    return Entry(str(image), boxes, size)


def _box(element: Element) -> Box:
    def text(path: str) -> str:
        if found := (element.findtext(path) or "").strip():
            return found
        raise ValueError(f"an <object> has no <{path}>.")

    x0, y0, x1, y1 = (number(text(f"bndbox/{tag}")) for tag in ("xmin", "ymin", "xmax", "ymax"))
    ignored = flag(element.findtext("difficult"))
    # VOC counts pixels from 1 and includes both ends.
    return Box(min(x0, x1) - 1, min(y0, y1) - 1, max(x0, x1), max(y0, y1), text("name"), ignored)
