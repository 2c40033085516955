"""Foggy Cityscapes: every level of fog, or one."""

import re

from class_dist.data.listing import Listing, Request
from class_dist.data.readers import cityscapes
from class_dist.errors import UserError

OPTIONS = (*cityscapes.OPTIONS, "beta")
_FOGGY = re.compile(r"_leftImg8bit_foggy_beta_([\d.]+)\.\w+$")


def matches(request: Request) -> bool:
    return any(_FOGGY.search(image.name) for image in request.images)


def read(request: Request) -> Listing:
    levels = {image: found[1] for image in request.images if (found := _FOGGY.search(image.name))}
    beta = request.options.get("beta")
    if beta and beta not in levels.values():
        present = ", ".join(sorted(set(levels.values())))
        raise UserError(f"{request.path} has the fog levels {present}, not {beta}.")
    return cityscapes.read_frames(request, [i for i, b in levels.items() if beta in (None, b)])
