"""Run a network in PyTorch, for checkpoints that have no ONNX form."""

from pathlib import Path

import torch
from torch import Tensor

from siamtrack.core.geometry import Array, Image
from siamtrack.core.spec import NetworkSpec
from siamtrack.engines import Response
from siamtrack.networks.checkpoints import load_network
from siamtrack.networks.folding import fold_for_good


class TorchEngine:
    def __init__(self, spec: NetworkSpec, weights: Path, threads: int, device: torch.device) -> None:
        self._device, self._network = device, load_network(spec, weights)
        fold_for_good(self._network)
        self._network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        torch.set_num_threads(threads)

    def _tensor(self, array: Array) -> Tensor:
        return torch.from_numpy(array).to(self._device)

    def _encode(self, crops: Tensor, sizes: Tensor) -> Tensor:
        return self._network.template(crops, sizes)

    def _search(self, crops: Tensor, templates: Tensor) -> tuple[Tensor, ...]:
        return self._network.search(crops, templates)

    def _responses(self, crops: Tensor, templates: Array) -> list[Response]:
        outputs = (each.float().cpu().numpy() for each in self._search(crops, self._tensor(templates)))
        return list(map(Response, *outputs))

    @torch.inference_mode()
    def template(self, crop: Image, size: Array) -> Array:
        return (
            self._encode(self._tensor(crop[None]), self._tensor(size[None].astype("float32")))[0].float().cpu().numpy()
        )

    @torch.inference_mode()
    def search(self, crop: Image, template: Array) -> Response:
        return self._responses(self._tensor(crop[None]), template[None])[0]
