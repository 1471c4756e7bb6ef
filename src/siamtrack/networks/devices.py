"""Where a network runs."""

import re
import warnings

import torch

from siamtrack.core.errors import InputError, reason


def checked_device(name: str) -> torch.device:
    """The device of this name. Asking for a GPU that is not there is an error, never a fallback."""
    if not re.fullmatch(r"cpu|cuda(:\d+)?", name):
        raise InputError(f"unknown device {name!r}: use cpu, cuda or cuda:N")
    device = torch.device(name)
    if device.type == "cuda":
        _check_gpu(device)
    return device


def _check_gpu(device: torch.device) -> None:
    """A GPU is counted even if its driver is too old, or PyTorch was not built for it, so it is also tried."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # they repeat the error
        count = torch.cuda.device_count()
        if (device.index or 0) >= count:
            raise InputError(f"device {device} is not available: PyTorch finds {count} CUDA GPUs")
        try:
            torch.ones(1, device=device).item()
        except (RuntimeError, AssertionError) as error:
            raise InputError(f"device {device} cannot be used: {reason(error)}") from None


def training_precision(device: torch.device) -> torch.dtype | None:
    """bfloat16 where the hardware has it. It has float32's range, so the loss needs no scaling."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else None
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else None
