"""Run a network in PyTorch, for checkpoints that have no ONNX form."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from torch import Tensor

from siamtrack.core.geometry import Array, Image
from siamtrack.core.reloadable import Reloadable
from siamtrack.core.spec import NetworkSpec
from siamtrack.engines import Response
from siamtrack.networks.checkpoints import load_network
from siamtrack.networks.folding import fold_for_good


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    """PyTorch's thread count belongs to the whole process, so it is put back."""
    usual = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(usual)


class TorchEngine(Reloadable):
    def __init__(self, spec: NetworkSpec, weights: Path, threads: int, device: torch.device) -> None:
        self._device = device
        self._threads = threads
        self._network = load_network(spec, weights)
        fold_for_good(self._network)
        self._network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def _tensor(self, array: Array) -> Tensor:
        return torch.from_numpy(array).to(self._device)

    def _encode(self, crops: Tensor, sizes: Tensor) -> Tensor:
        return self._network.template(crops, sizes)

    def _search(self, crops: Tensor, templates: Tensor) -> tuple[Tensor, ...]:
        return self._network.search(crops, templates)

    def _responses(self, crops: Tensor, templates: Array) -> list[Response]:
        with torch_threads(self._threads):
            outputs = self._search(crops, self._tensor(templates))
        return list(map(Response, *(each.float().cpu().numpy() for each in outputs)))

    @torch.inference_mode()
    def template(self, crop: Image, size: Array) -> Array:
        with torch_threads(self._threads):
            encoded = self._encode(self._tensor(crop[None]), self._tensor(size[None].astype("float32")))
        return encoded[0].float().cpu().numpy()

    @torch.inference_mode()
    def search(self, crop: Image, template: Array) -> Response:
        return self._responses(self._tensor(crop[None]), template[None])[0]
