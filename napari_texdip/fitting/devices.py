"""Where the work runs, and in which number format."""

import torch

from ..errors import InputError


def pick_device(name: str | None) -> torch.device:
    """The named device, or the fastest one present."""
    if name is None:
        if torch.cuda.is_available():
            return torch.device("cuda", torch.cuda.current_device())
        return torch.device("mps" if torch.backends.mps.is_available() else "cpu")
    device = torch.device(name)
    present = {
        "cpu": 1,
        "cuda": torch.cuda.device_count(),
        "mps": int(torch.backends.mps.is_available()),
    }
    if (device.index or 0) >= present[device.type]:
        raise InputError(f"This machine has no device {name!r}; leave the device unset.")
    return device


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware computes in bfloat16; emulating it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def fast_precision(device: torch.device) -> torch.autocast:
    # Cached casts would be frozen into a CUDA graph.
    return torch.autocast(
        "cuda" if device.type == "cuda" else "cpu",
        torch.bfloat16,
        enabled=has_bfloat16(device),
        cache_enabled=False,
    )


def release_memory(device: torch.device) -> None:
    if device.type != "cpu":
        torch.get_device_module(device).empty_cache()
