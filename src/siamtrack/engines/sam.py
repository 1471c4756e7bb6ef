"""Run the segmenter's steps in PyTorch, for a GPU."""

from pathlib import Path

import torch

from siamtrack.core.geometry import Array
from siamtrack.core.reloadable import Reloadable
from siamtrack.engines.pytorch import torch_threads
from siamtrack.networks.sam import STEPS, load_sam


class TorchSteps(Reloadable):
    def __init__(self, weights: Path, side: int, threads: int, device: torch.device) -> None:
        sam = load_sam(weights, side)
        self._modules = {name: step(sam).to(device).eval() for name, step in STEPS.items()}
        self._threads = threads
        self._device = device

    @torch.inference_mode()
    def run(self, step: str, **inputs: Array) -> list[Array]:
        tensors = {name: torch.tensor(array, device=self._device) for name, array in inputs.items()}
        with torch_threads(self._threads):
            outputs = self._modules[step](**tensors)
        return [each.cpu().numpy() for each in (outputs if isinstance(outputs, tuple) else [outputs])]
