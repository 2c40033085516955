"""Generated street scenes. The target is at dusk, and in town, so its look and ratio both shift."""

import json
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from class_dist.files import atomic_write, write_text

CLASSES = ("tree", "house", "car")
SOURCE_RATIO, TARGET_RATIO = (0.55, 0.3, 0.15), (0.15, 0.25, 0.6)
WIDTH, HEIGHT = 192, 128

Colour = tuple[int, ...]


def _colour(rng: np.random.Generator, centre: Colour, spread: int) -> Colour:
    return tuple((centre + rng.integers(-spread, spread + 1, 3)).clip(0, 255).tolist())


def _sprite(name: str, rng: np.random.Generator) -> Image.Image:
    """An object that fills a transparent 100 × 100 square."""
    sprite = Image.new("RGBA", (100, 100))
    pen, paint = ImageDraw.Draw(sprite), _colour(rng, (160, 140, 140), 95)
    if name == "tree":
        pen.rectangle((42, 55, 58, 99), _colour(rng, (100, 65, 35), 15))
        for crown in ((0, 25, 60, 72), (40, 25, 99, 72), (18, 0, 82, 52)):
            pen.ellipse(crown, _colour(rng, (35, 115, 45), 20))
    elif name == "house":
        pen.rectangle((8, 42, 91, 99), paint)
        pen.polygon((0, 44, 50, 0, 99, 44), _colour(rng, (135, 55, 45), 35))
        pen.rectangle((42, 65, 58, 99), (70, 45, 30))
        for left in (16, 66):
            pen.rectangle((left, 55, left + 17, 74), (215, 230, 245), outline=(50, 50, 50))
    else:
        pen.polygon((16, 42, 30, 0, 68, 0, 86, 42), paint)
        pen.polygon((25, 38, 34, 9, 65, 9, 76, 38), (195, 220, 240))
        pen.rounded_rectangle((0, 38, 99, 80), 12, paint)
        for left in (12, 66):
            pen.ellipse((left, 60, left + 21, 99), (25, 25, 25))
            pen.ellipse((left + 6, 71, left + 15, 88), (190, 190, 190))
    return sprite


def _scene(rng: np.random.Generator, dusk: bool) -> tuple[Image.Image, list[tuple[int, list[int]]]]:
    image = Image.new("RGB", (WIDTH, HEIGHT), _colour(rng, (160, 200, 240), 20))
    pen, horizon = ImageDraw.Draw(image), int(rng.integers(30, 50))
    pen.rectangle((0, horizon, WIDTH, HEIGHT), _colour(rng, (140, 175, 115), 25))
    for _ in range(8):  # Patches that are not objects.
        x, y, width, height = rng.integers((0, horizon, 8, 4), (WIDTH, HEIGHT, 50, 16)).tolist()
        pen.ellipse((x, y, x + width, y + height), _colour(rng, (140, 150, 120), 40))
    labels, taken = [], np.zeros((HEIGHT, WIDTH), dtype=bool)
    for _ in range(rng.integers(3, 8)):
        index = int(rng.choice(len(CLASSES), p=TARGET_RATIO if dusk else SOURCE_RATIO))
        size, aspect = rng.uniform(20, 44), (0.75, 1.05, 1.8)[index]
        width, height = round(size * aspect**0.5), round(size / aspect**0.5)
        for _attempt in range(10):
            x, y = rng.integers((0, 10), (WIDTH - width, HEIGHT - height)).tolist()
            if y + height > horizon and not taken[y : y + height, x : x + width].any():
                taken[y : y + height, x : x + width] = True
                sprite = _sprite(CLASSES[index], rng).resize((width, height))
                image.paste(sprite, (x, y), sprite)
                labels.append((index, [x, y, width, height]))
                break
    pixels = np.asarray(image.filter(ImageFilter.GaussianBlur(0.8 if dusk else 0.3)), dtype=float)
    if dusk:
        pixels = pixels * rng.uniform(0.25, 0.6) * (0.9, 0.75, 1.0) + rng.uniform(5, 25)
    pixels += rng.normal(0, rng.uniform(3, 10) if dusk else 2, pixels.shape)
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8)), labels


def write_scenes(folder: Path, images: int, seed: int, dusk: bool, labelled: bool = True) -> Path:
    """Write the images to `folder`, and return it or, if `labelled`, the COCO file beside it."""
    rng = np.random.default_rng(seed)
    categories = [{"id": index + 1, "name": name} for index, name in enumerate(CLASSES)]
    coco: dict[str, list[dict]] = {"images": [], "annotations": [], "categories": categories}
    for number in range(1, images + 1):
        image, labels = _scene(rng, dusk)
        name = f"{number:04d}.png"
        with atomic_write(folder / name) as file:
            image.save(file, "PNG")
        coco["images"].append({"id": number, "file_name": name, "width": WIDTH, "height": HEIGHT})
        for index, box in labels:
            ids = {"id": len(coco["annotations"]) + 1, "image_id": number, "category_id": index + 1}
            coco["annotations"].append(ids | {"bbox": box, "area": box[2] * box[3], "iscrowd": 0})
    if not labelled:
        return folder
    write_text(folder.with_suffix(".json"), json.dumps(coco))
    return folder.with_suffix(".json")
