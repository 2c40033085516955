"""Self-contained web pages. All text is escaped, and nothing is loaded from elsewhere."""

import base64
import io
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure
from PIL import Image


def render(template: str, **values: Any) -> str:
    loader = PackageLoader("class_dist.report")
    pages = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    return pages.get_template(template).render(values)


def embedded(picture: Figure | Image.Image | None) -> str:
    """The address of an <img> that holds `picture` itself; empty for None."""
    if picture is None:
        return ""
    data = io.BytesIO()
    if isinstance(picture, Figure):
        kind = "svg+xml"
        picture.savefig(data, format="svg", metadata={"Date": None})
    else:
        kind = "jpeg"
        picture.convert("RGB").save(data, "JPEG", quality=85)
    return f"data:image/{kind};base64,{base64.b64encode(data.getvalue()).decode()}"
