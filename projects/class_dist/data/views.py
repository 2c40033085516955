"""The weak, strong and test views of an image.

Views of one image share a flip and differ in geometry only by their size, so a box moves
between them by scaling alone. Randomness comes from PyTorch's default generator.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from detectron2.config import CfgNode
from detectron2.structures import Boxes, Instances
from PIL import Image, ImageFilter
from torchvision import transforms
from torchvision.transforms.functional import pil_to_tensor

from class_dist.data.dataset import Record
from class_dist.data.images import read_image
from class_dist.modeling.labels import HARD, IGNORED, rescale

# The area and aspect ranges of the three erasings.
_ERASINGS = (((0.05, 0.2), (0.3, 3.3)), ((0.02, 0.2), (0.1, 6.0)), ((0.02, 0.2), (0.05, 8.0)))


def _uniform(low: float = 0.0, high: float = 1.0) -> float:
    return low + (high - low) * torch.rand(()).item()


def _blur(image: Image.Image) -> Image.Image:
    return image.filter(ImageFilter.GaussianBlur(_uniform(0.1, 2.0)))


_distort = transforms.Compose(
    [
        transforms.RandomApply([transforms.ColorJitter(0.4, 0.4, 0.4, 0.1)], p=0.8),
        transforms.RandomGrayscale(p=0.2),
        transforms.RandomApply([_blur], p=0.5),
    ]
)


def _resized(image: Image.Image, scale: float) -> Image.Image:
    size = (max(1, int(image.width * scale + 0.5)), max(1, int(image.height * scale + 0.5)))
    return image.resize(size, Image.Resampling.BILINEAR)


def fitting_scale(width: int, height: int, short_side: int, max_side: int) -> float:
    """The factor of Detectron2's ResizeShortestEdge, where a short side of 0 keeps the size."""
    return min(short_side / min(width, height), max_side / max(width, height)) if short_side else 1


@dataclass(frozen=True)
class Views:
    """Each public method maps a dataset dict to a model's input."""

    weak_short_sides: Sequence[int]
    weak_max_side: int
    strong_long_sides: Sequence[int]  # If empty, the weak view's size.
    test_short_side: int
    test_max_side: int
    erase: Sequence[float]
    flip: str
    bgr: bool

    @classmethod
    def from_config(cls, cfg: CfgNode) -> "Views":
        sides = cfg.INPUT.MIN_SIZE_TRAIN
        if cfg.INPUT.MIN_SIZE_TRAIN_SAMPLING == "range":
            sides = range(sides[0], sides[1] + 1)
        low, high = cfg.CLASS_DIST.STRONG_LONG_SIDE or (1, 0)
        return cls(
            weak_short_sides=sides,
            weak_max_side=cfg.INPUT.MAX_SIZE_TRAIN,
            # In steps, because convolution libraries build and keep a kernel for each shape.
            strong_long_sides=range(low, high + 1, 32),
            test_short_side=cfg.INPUT.MIN_SIZE_TEST,
            test_max_side=cfg.INPUT.MAX_SIZE_TEST,
            erase=cfg.CLASS_DIST.ERASE,
            flip=cfg.INPUT.RANDOM_FLIP,
            bgr=cfg.INPUT.FORMAT == "BGR",
        )

    def weak(self, record: Record) -> Record:
        image, labels, _ = self._flipped(record)
        return _labelled(self._tensor(self._weak(image)), labels)

    def strong(self, record: Record) -> Record:
        image, labels, _ = self._flipped(record)
        return _labelled(self._strong(image), labels)

    def weak_and_strong(self, record: Record) -> Record:
        """The erased strong view, and the weak one as `weak_image` and `weak_instances`."""
        image, labels, flip = self._flipped(record)
        resized = self._weak(image)
        weak = _labelled(self._tensor(resized), labels)
        strong = _labelled(self._erased(self._strong(image, resized)), labels)
        origin = {key: record[key] for key in ("file_name", "height", "width")} | {"flip": flip}
        return origin | strong | {f"weak_{key}": value for key, value in weak.items()}

    def test(self, record: Record) -> Record:
        identity = {key: record[key] for key in ("file_name", "image_id", "height", "width")}
        return self.test_of(read_image(record["file_name"])) | identity

    def test_of(self, image: Image.Image) -> Record:
        scale = fitting_scale(*image.size, self.test_short_side, self.test_max_side)
        pixels = self._tensor(_resized(image, scale))
        return {"image": pixels, "height": image.height, "width": image.width}

    def _flipped(self, record: Record) -> tuple[Image.Image, Instances, str]:
        image, annotations = read_image(record["file_name"]), record["annotations"]
        boxes = torch.tensor([box["bbox"] for box in annotations]).reshape(-1, 4)
        flip = self.flip if self.flip != "none" and _uniform() < 0.5 else "none"
        if flip == "horizontal":
            image = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
            boxes[:, [0, 2]] = record["width"] - boxes[:, [2, 0]]
        elif flip == "vertical":
            image = image.transpose(Image.Transpose.FLIP_TOP_BOTTOM)
            boxes[:, [1, 3]] = record["height"] - boxes[:, [3, 1]]
        labels = Instances(
            (record["height"], record["width"]),
            gt_boxes=Boxes(boxes),
            gt_classes=torch.tensor([box["category_id"] for box in annotations]).long(),
            gt_kinds=torch.tensor([IGNORED if b["iscrowd"] else HARD for b in annotations]).long(),
        )
        return image, labels, flip

    def _weak(self, image: Image.Image) -> Image.Image:
        scale = fitting_scale(*image.size, _pick(self.weak_short_sides), self.weak_max_side)
        return _resized(image, scale)

    def _strong(self, image: Image.Image, weak: Image.Image | None = None) -> torch.Tensor:
        if self.strong_long_sides:
            resized = _resized(image, _pick(self.strong_long_sides) / max(image.size))
        else:
            resized = weak or self._weak(image)
        return self._tensor(_distort(resized))

    def _erased(self, pixels: torch.Tensor) -> torch.Tensor:
        for chance, (area, aspect) in zip(self.erase, _ERASINGS, strict=True):
            if _uniform() < chance:
                top, left, height, width, fill = transforms.RandomErasing.get_params(
                    pixels, area, aspect, value=[0]
                )
                if fill is not pixels:  # It hands back the image when no rectangle fits.
                    pixels[:, top : top + height, left : left + width].random_(256)
        return pixels

    def _tensor(self, image: Image.Image) -> torch.Tensor:
        pixels = pil_to_tensor(image)
        return pixels.flip(0) if self.bgr else pixels


def _pick(sizes: Sequence[int]) -> int:
    return sizes[int(torch.randint(len(sizes), ()))]


def _labelled(pixels: torch.Tensor, labels: Instances) -> Record:
    size = (pixels.shape[1], pixels.shape[2])
    fields = labels.get_fields() | {"gt_boxes": rescale(labels.gt_boxes, labels.image_size, size)}
    return {"image": pixels, "instances": Instances(size, **fields)}
