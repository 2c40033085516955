"""The text that CLIP compares each image with."""

from collections.abc import Mapping, Sequence

import inflection

from class_dist.cache import open_cache
from class_dist.data.dataset import class_indices, class_key
from class_dist.errors import UserError


def plural(name: str) -> str:
    words = class_key(name)
    if not words[-1:].isascii() or not words[-1:].isalpha():
        return words  # English endings say nothing in "类别" or "type 2".
    # inflect knows more nouns, but makes a singular of a plural; inflection can tell them apart.
    if inflection.pluralize(words) == words != inflection.singularize(words):
        return words
    with open_cache("plurals") as cache:
        if words not in cache:
            import inflect  # Takes seconds, hence the cache.

            cache[words] = inflect.engine().plural_noun(words)
        return cache[words]


def prompts_for(classes: Sequence[str], overrides: Mapping[str, str]) -> list[str]:
    prompts = [f"a photo of {plural(name)}" for name in classes]
    for (name, text), index in zip(
        overrides.items(), class_indices(overrides, classes), strict=True
    ):
        if index < 0:
            raise UserError(f"A prompt is given for {name!r}; the classes are {list(classes)}.")
        prompts[index] = text
    return prompts
