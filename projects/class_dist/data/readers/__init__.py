"""One reader per format. Each has `OPTIONS`, `matches(request)` and `read(request)`.

Those of formats that hold video also have `clips(request)`.
"""

from types import ModuleType

from class_dist.data.readers import (
    bdd100k,
    cfc,
    cityscapes,
    coco,
    foggy_cityscapes,
    folder,
    mot,
    voc,
    wanderlust,
    yolo,
)

# A path is read as the first format that matches it: named datasets, then the general formats
# with the one that can say most first, then images alone.
READERS: dict[str, ModuleType] = {
    "cityscapes": cityscapes,
    "foggy_cityscapes": foggy_cityscapes,
    "bdd100k": bdd100k,
    "wanderlust": wanderlust,
    "cfc": cfc,
    "mot": mot,
    "coco": coco,
    "voc": voc,
    "yolo": yolo,
    "images": folder,
}
