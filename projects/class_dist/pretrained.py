"""Published weights, from huggingface.co or a local file."""

from pathlib import Path

import httpx
import torch
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from safetensors import SafetensorError
from safetensors.torch import load_file

from class_dist.errors import UserError


def load_pretrained(source: str, filename: str = "model.safetensors") -> dict[str, torch.Tensor]:
    """Tensors of `source`: a .safetensors file, or a Hugging Face repository holding `filename`."""
    try:
        if source.endswith(".safetensors"):
            return load_file(Path(source).expanduser())
        # Asking the cache first spares every later run a round trip, and works offline.
        cached = try_to_load_from_cache(source, filename)
        return load_file(cached if isinstance(cached, str) else hf_hub_download(source, filename))
    except (OSError, ValueError, SafetensorError, httpx.HTTPError) as error:
        raise UserError(
            f"Cannot load the pretrained weights {source!r}: {error}\nWithout access to "
            f"huggingface.co, download {filename} elsewhere and give its path in place of the name."
        ) from error
