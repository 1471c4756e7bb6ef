"""Run the segmenter's steps in PyTorch, for a GPU."""

from inspect import signature
from pathlib import Path

import numpy as np
import torch

from siamtrack.core.geometry import Array
from siamtrack.core.reloadable import Reloadable
from siamtrack.engines.pytorch import torch_threads
from siamtrack.engines.recording import as_pass
from siamtrack.networks.sam import STEPS, load_sam

_MEMORY_BLOCK = 512  # cells. A memory is padded to a multiple, so that few sizes need recording


def _padded(inputs: dict[str, Array]) -> dict[str, Array]:
    """The inputs of `attend`, with more cells that have no weight."""
    count = len(inputs["cells"])
    cells = np.arange(count + -count % _MEMORY_BLOCK)
    padded = {name: inputs[name][cells % count] for name in ("memory", "cells", "ages", "log_weights")}
    padded["log_weights"][count:] = -np.inf
    return inputs | padded


class TorchSteps(Reloadable):
    def __init__(self, weights: Path, side: int, threads: int, device: torch.device) -> None:
        sam = load_sam(weights, side)
        modules = {name: step(sam) for name, step in STEPS.items()}  # all before any moves, since they share `sam`
        self._passes = {name: as_pass(module.to(device).eval(), device) for name, module in modules.items()}
        self._inputs = {name: list(signature(module.forward).parameters) for name, module in modules.items()}
        self._threads = threads

    @torch.inference_mode()
    def run(self, step: str, **inputs: Array) -> list[Array]:
        if step == "attend":
            inputs = _padded(inputs)
        with torch_threads(self._threads):
            return self._passes[step](*(torch.tensor(inputs[name]) for name in self._inputs[step]))
