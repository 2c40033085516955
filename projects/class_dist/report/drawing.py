"""Boxes drawn on images."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from PIL import Image, ImageDraw

from class_dist.data.images import read_image
from class_dist.evaluation.average_precision import Detections
from class_dist.files import atomic_write

# Okabe and Ito's colours, which people with colour blindness can tell apart.
COLOURS = ("#e69f00", "#56b4e9", "#009e73", "#f0e442", "#cc79a7", "#d55e00", "#0072b2")

# Corners (XYXY), a class index that picks the colour (-1 is grey), and a caption. A box
# without one is drawn thin.
Mark = tuple[Sequence[float], int, str]


def detection_marks(found: Detections, classes: Sequence[str]) -> list[Mark]:
    return [(box, index, f"{classes[index]} {score:.2f}") for box, score, index in found.rows()]


def draw(
    image: str | Image.Image, marks: Iterable[Mark], width: int | None = None, title: str = ""
) -> Image.Image:
    """The image at `width`, by default its own but at least 640."""
    image = read_image(image) if isinstance(image, str) else image
    scale = (width or max(image.width, 640)) / image.width
    image = image.resize((round(image.width * scale), max(1, round(image.height * scale))))
    canvas, size = ImageDraw.Draw(image), max(11, image.width // 70)

    def caption(x: float, y: float, text: str, colour: str) -> None:
        canvas.rectangle(canvas.textbbox((x, y), text, font_size=size), fill=colour)
        canvas.text((x, y), text, fill="black", font_size=size)

    for corners, index, text in marks:
        x0, y0, x1, y1 = (value * scale for value in corners)
        colour = COLOURS[index % len(COLOURS)] if index >= 0 else "#aaaaaa"
        canvas.rectangle((x0, y0, x1, y1), outline=colour, width=max(2, size // 8) if text else 1)
        if text:
            caption(x0, max(0, y0 - size - 2), text, colour)
    if title:
        caption(4, 2, title, "white")
    return image


def grid(rows: Sequence[Sequence[Image.Image]], gap: int = 4) -> Image.Image:
    """One picture of images that share a width."""
    step, heights = rows[0][0].width + gap, [max(i.height for i in row) + gap for row in rows]
    sheet = Image.new("RGB", (step * max(map(len, rows)) - gap, sum(heights) - gap), "white")
    for index, row in enumerate(rows):
        for column, image in enumerate(row):
            sheet.paste(image, (column * step, sum(heights[:index])))
    return sheet


def save_grid(path: Path, rows: Sequence[Sequence[Image.Image]]) -> None:
    with atomic_write(path) as file:
        grid(rows).save(file, Image.registered_extensions()[path.suffix.lower()])
