"""Run a network in PyTorch, on a GPU or from a checkpoint that has no ONNX form."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from torch import Tensor

from siamtrack.core.geometry import Array, Image
from siamtrack.core.reloadable import Reloadable
from siamtrack.core.spec import NetworkSpec
from siamtrack.engines import Response
from siamtrack.engines.recording import as_pass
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
        network = load_network(spec, weights)
        fold_for_good(network)
        network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        if device.type == "cuda":
            network.backbone.layers.half()  # once, and not in every pass
        self._template = as_pass(network.template, device)
        self._search = as_pass(network.search, device)

    def _responses(self, crops: Tensor, templates: Array) -> list[Response]:
        with torch_threads(self._threads):
            return list(map(Response, *self._search(crops, torch.from_numpy(templates)), strict=True))

    @torch.inference_mode()
    def template(self, crop: Image, size: Array) -> Array:
        with torch_threads(self._threads):
            (encoded,) = self._template(torch.from_numpy(crop[None]), torch.from_numpy(size[None]).float())
        return encoded[0]

    @torch.inference_mode()
    def search(self, crop: Image, template: Array) -> Response:
        return self._responses(torch.from_numpy(crop[None]), template[None])[0]
