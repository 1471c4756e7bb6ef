"""Where a network runs."""

import re

import torch

from siamtrack.core.errors import InputError


def checked_device(name: str) -> torch.device:
    """The device of this name. Asking for a GPU that is not there is an error, never a fallback."""
    if not re.fullmatch(r"cpu|cuda(:\d+)?", name):
        raise InputError(f"unknown device {name!r}: use cpu, cuda or cuda:N")
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise InputError(f"device {name} is not available: PyTorch finds {torch.cuda.device_count()} CUDA GPUs")
    return device


def training_precision(device: torch.device) -> torch.dtype | None:
    """bfloat16 where the hardware has it. It has float32's range, so the loss needs no scaling."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else None
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else None
