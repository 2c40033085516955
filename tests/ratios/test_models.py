import numpy as np
import pytest
import torch
from clip.model import CLIP, build_model

from class_dist import UserError, hardware
from class_dist.ratios.clip_model import Clip
from class_dist.ratios.embedding import Embedder


@pytest.mark.parametrize("bfloat16, tolerance", [(False, 1e-5), (True, 2e-2)])
def test_the_faster_transformer_computes_what_clips_does(monkeypatch, bfloat16, tolerance):
    monkeypatch.setattr(hardware, "has_bfloat16", lambda device: bfloat16)
    torch.manual_seed(0)
    state = CLIP(16, 32, 2, 128, 8, 4, 8, 64, 1, 1).state_dict()
    state = {name: value + 0.05 * torch.randn_like(value) for name, value in state.items()}
    pixels = torch.randn(3, 3, 32, 32)
    expected = torch.nn.functional.normalize(build_model(state).float().encode_image(pixels))
    ours = Clip(state, torch.device("cpu")).images(list(pixels))
    assert np.allclose(ours, expected.detach(), atol=tolerance)


def test_another_models_weights_are_refused_by_name(scenes, tmp_path):
    from safetensors.torch import save_file

    save_file({"weight": torch.zeros(1)}, file := tmp_path / "other.safetensors")
    with pytest.raises(UserError, match="other.safetensors"):
        next(Embedder(dino_weights=str(file)).patches([str(scenes / "dusk/0001.png")], [(2, 2)]))
