"""Run a network in PyTorch, for checkpoints that have no ONNX form and for GPUs."""

from pathlib import Path

import torch

from siamtrack.engines import Response
from siamtrack.geometry import Array, Image
from siamtrack.networks.checkpoints import load_weights
from siamtrack.networks.devices import checked_device
from siamtrack.networks.siamese import SiameseNetwork
from siamtrack.spec import NetworkSpec


class TorchEngine:
    def __init__(self, spec: NetworkSpec, weights: Path, threads: int, device: str) -> None:
        self._device = checked_device(device)
        self._network = SiameseNetwork(spec)
        load_weights(self._network, weights)
        self._network.eval().to(self._device)
        torch.set_num_threads(threads)

    def _batch(self, array: Array) -> torch.Tensor:
        return torch.from_numpy(array)[None].to(self._device)

    @torch.inference_mode()
    def template(self, crop: Image, size: Array) -> Array:
        return self._network.template(self._batch(crop), self._batch(size.astype("float32")))[0].cpu().numpy()

    @torch.inference_mode()
    def search(self, crop: Image, template: Array) -> Response:
        outputs = self._network.search(self._batch(crop), self._batch(template))
        return Response(*(each[0].cpu().numpy() for each in outputs))
