"""What this machine computes fastest in."""

import torch

AVX512 = torch.backends.cpu.get_cpu_capability() == "AVX512"


def has_bfloat16(device: torch.device) -> bool:
    """Whether `device` has instructions for it. Emulated, it is far slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def fastest_dtype(device: torch.device) -> torch.dtype:
    return torch.bfloat16 if has_bfloat16(device) else torch.float32
