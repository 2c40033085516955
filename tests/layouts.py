"""Writers of miniatures of each format's real layout.

Each takes a folder and frames, and returns what to load. A frame is a list of
(class, x0, y0, x1, y1) in continuous pixels, on an image of WIDTH × HEIGHT.
"""

import json

from PIL import Image

WIDTH, HEIGHT = 64, 40
NAMES = ["person", "car", "bicycle"]


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
    return path


def picture(path, size=(WIDTH, HEIGHT), **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", size, "grey").save(path, **options)
    return path


def boxes_of(dataset, ignored=0):
    return [
        sorted(
            (dataset.classes[box["category_id"]], *(round(value, 3) for value in box["bbox"]))
            for box in record["annotations"]
            if box["iscrowd"] == ignored
        )
        for record in dataset.records
    ]


def coco_content(frames, name="{}.jpg"):
    return {
        "images": [
            {"id": 10 + i, "file_name": name.format(i), "width": WIDTH, "height": HEIGHT}
            for i in range(len(frames))
        ],
        "annotations": [
            {
                "image_id": 10 + i,
                "category_id": 9 - 2 * NAMES.index(c),
                "bbox": [x, y, r - x, b - y],
            }
            for i, frame in enumerate(frames)
            for c, x, y, r, b in frame
        ],
        "categories": [{"id": 9 - 2 * i, "name": name} for i, name in enumerate(NAMES)],
    }


def coco(root, frames, labels="set.json", images="set"):
    for i in range(len(frames)):
        picture(root / images / f"{i}.jpg")
    return put(root / labels, coco_content(frames))


def voc_xml(frame, size=(WIDTH, HEIGHT), extra=""):
    objects = "".join(
        f"<object><name>{c}</name>{extra}<bndbox><xmin>{x + 1}</xmin><ymin>{y + 1}</ymin>"
        f"<xmax>{r}</xmax><ymax>{b}</ymax></bndbox></object>"
        for c, x, y, r, b in frame
    )
    sides = f"<size><width>{size[0]}</width><height>{size[1]}</height></size>"
    return f"<annotation><filename>wrong</filename>{sides}{objects}</annotation>"


def voc_loose(root, frames, labels="", images=""):
    for i, frame in enumerate(frames):
        picture(root / images / f"{i}.jpg")
        put(root / labels / f"{i}.xml", voc_xml(frame))
    return root


def voc_devkit(root, frames, splits=("train",)):
    voc_loose(root, [*frames, [("car", 1, 1, 9, 9)]], "Annotations", "JPEGImages")
    picture(root / "SegmentationClass" / "0.png")
    put(root / "ImageSets/Main/spare.txt", str(len(frames)))
    for split in splits:
        put(root / f"ImageSets/Main/{split}.txt", "\n".join(map(str, range(len(frames)))))
        put(root / f"ImageSets/Main/car_{split}.txt", "0 -1")
    return root


def yolo_rows(frame, polygons=False):
    rows = []
    for c, *corners in frame:
        x, y, r, b = (v / side for v, side in zip(corners, [WIDTH, HEIGHT] * 2, strict=True))
        outline = [x, y, r, (y + b) / 2, (x + r) / 2, b]
        values = outline if polygons else [(x + r) / 2, (y + b) / 2, r - x, b - y]
        rows.append(" ".join(map(str, [NAMES.index(c), *values])))
    return "\n".join(rows)


def yolo(root, frames, polygons=False):
    for i, frame in enumerate(frames):
        picture(root / "images/train" / f"{i}.jpg")
        put(root / "labels/train" / f"{i}.txt", yolo_rows(frame, polygons))
    picture(root / "images/val/0.jpg")
    put(root / "labels/val/0.txt", "1 0.5 0.5 0.5 0.5")
    put(
        root / "data.yaml",
        f"path: /elsewhere\ntrain: images/train\nval: images/val\nnames: {NAMES}",
    )
    return root


def yolo_loose(root, frames):
    for i, frame in enumerate(frames):
        picture(root / f"{i}.jpg")
        put(root / f"{i}.txt", yolo_rows(frame))
    put(root / "classes.txt", "\n".join(NAMES))
    return root


def cityscapes(root, frames, split="train", fog=()):
    for i, frame in enumerate(frames):
        stem = f"{split}/ulm/ulm_{i:06d}_000019"
        shapes = [("road", 0, 0, WIDTH, HEIGHT), *frame]
        objects = [
            {"label": c, "polygon": [[x, y], [r, y], [r, b], [x, b]]} for c, x, y, r, b in shapes
        ]
        content = {"imgWidth": WIDTH, "imgHeight": HEIGHT, "objects": objects}
        put(root / "gtFine" / f"{stem}_gtFine_polygons.json", content)
        picture(root / "gtFine" / f"{stem}_gtFine_color.png")
        for beta in fog:
            picture(root / "leftImg8bit_foggy" / f"{stem}_leftImg8bit_foggy_beta_{beta}.png")
        if not fog:
            picture(root / "leftImg8bit" / f"{stem}_leftImg8bit.png")
    return root


def bdd(root, frames, release="det_20", split="train", times=None):
    spelling = {"person": "pedestrian"} if release == "det_20" else {"bicycle": "bike"}
    content = []
    for i, frame in enumerate(frames):
        picture(root / "images/100k" / split / f"{split}{i}.jpg")
        labels = [
            {"category": spelling.get(c, c), "box2d": {"x1": x, "y1": y, "x2": r - 1, "y2": b - 1}}
            for c, x, y, r, b in frame
        ]
        if release != "det_20":
            labels.append({"category": "lane", "poly2d": []})
        attributes = {"timeofday": times[i] if times else "daytime"}
        content.append(
            {"name": f"{split}{i}.jpg", "attributes": attributes, "labels": labels or None}
        )
    if release == "per image":
        for entry in content:
            name = entry["name"].removesuffix(".jpg")
            single = entry | {"name": name, "frames": [{"objects": entry.pop("labels")}]}
            put(root / "labels/100k" / split / f"{name}.json", single)
    else:
        name = f"det_20/det_{split}" if release == "det_20" else f"bdd100k_labels_images_{split}"
        put(root / "labels" / f"{name}.json", content)
    return root


def wanderlust(root, frames):
    for i, frame in enumerate(frames):
        video = "20140913_172950_458"
        name = f"{video}_{i:05d}_{30 * i}" if i % 2 else f"{video}.mp4_cropped_{i}_{30 * i}"
        picture(root / "Raw" / f"step_{i // 3}" / f"{name}.jpg")
        labels = [
            {"id": 0, "category": c, "box2d": {"x1": r, "y1": y, "x2": x, "y2": b}}
            for c, x, y, r, b in frame
        ]
        wrapped = [labels, [{"labels": labels}], {"DataList": [{"labels": labels}]}][i % 3]
        put(root / "Label" / f"step_{i // 3}" / f"{name}.json", wrapped)
    return root


def track_rows(frames, tail):
    return "\n".join(
        f"{i},1,{x + 1},{y + 1},{r - x},{b - y},{tail(c)}"
        for i, frame in enumerate(frames, 1)
        for c, x, y, r, b in frame
    )


def mot(root, frames):
    for i in range(len(frames)):
        picture(root / "img1" / f"{i + 1:06d}.jpg")
    put(root / "gt/gt.txt", track_rows(frames, lambda c: f"1,{NAMES.index(c) + 1},1"))
    put(root / "gt/labels.txt", "\n".join(NAMES))
    return root


def cfc(root, frames, location="kenai-train"):
    for i in range(len(frames)):
        picture(root / "frames/raw" / location / "clip" / f"{i}.jpg")
    put(
        root / "annotations" / location / "clip/gt.txt", track_rows(frames, lambda c: "-1,-1,-1,-1")
    )
    return root
