"""Write a network into a model's folder, as weights for PyTorch and as graphs for ONNX Runtime."""

import io
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import safetensors.torch
import torch
from onnx import numpy_helper
from torch import Tensor, nn

from siamtrack.core.files import write_file
from siamtrack.core.spec import GRAPHS, REFINER_GRAPH, REFINER_WEIGHTS_FILE, WEIGHTS_FILE
from siamtrack.networks.refiner import Refiner
from siamtrack.networks.siamese import SiameseNetwork

_SEARCH_OUTPUTS = ["scores", "boxes", "features", "stage_scores"]
_REFINER_OUTPUTS = ["mask", "box", "spread", "same", "crop_keys"]


class _Method(nn.Module):
    """One of a network's methods as a module, which is what the exporter takes."""

    def __init__(self, network: nn.Module, name: str) -> None:
        super().__init__()
        self.network = network
        self.name = name

    def forward(self, *inputs: Tensor) -> Any:
        return getattr(self.network, self.name)(*inputs)


def _graph(
    network: nn.Module, method: str, inputs: dict[str, Tensor], outputs: list[str], any_length: Iterable[str] = ()
) -> bytes:
    file: Any = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the tracer warns of the fixed shapes, which are intended
        # Folding batch norm is left to ONNX Runtime, so that the stored weights stay exact in half precision.
        torch.onnx.export(
            _Method(network, method).eval(),
            tuple(inputs.values()),
            file,
            input_names=list(inputs),
            output_names=outputs,
            dynamic_axes={name: {0: "length"} for name in any_length},
            opset_version=17,
            do_constant_folding=False,
            dynamo=False,
        )
    model = onnx.load_from_string(file.getvalue())
    for tensor in model.graph.initializer:
        values, name = numpy_helper.to_array(tensor), tensor.name
        if values.ndim > 1 and values.dtype == np.float32 and np.array_equal(values, values.astype(np.float16)):
            tensor.CopyFrom(numpy_helper.from_array(values.astype(np.float16), f"{name}.half"))
            model.graph.node.insert(0, onnx.helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT))
    return model.SerializeToString()


@torch.no_grad()
def graphs(network: SiameseNetwork) -> tuple[bytes, bytes]:
    """The template's graph and the search's."""
    spec = network.spec
    crop, search = (torch.zeros(1, side, side, 3, dtype=torch.uint8) for side in (spec.template_size, spec.search_size))
    size = torch.full((1, 2), spec.template_size / 2)
    return (
        _graph(network, "template", {"crop": crop, "size": size}, ["template"]),
        _graph(network, "search", {"crop": search, "template": network.template(crop, size)}, _SEARCH_OUTPUTS),
    )


def _store(network: nn.Module, copy: nn.Module, half_precision: bool, path: Path) -> None:
    """Write the weights, and load them into `copy` as they were written, so that its graphs have the very same."""
    state = {key: value.cpu().contiguous() for key, value in network.state_dict().items()}
    if half_precision:
        state = {key: value.half() if value.ndim > 1 else value for key, value in state.items()}
    copy.eval().load_state_dict(state)
    write_file(path, safetensors.torch.save(state))


@torch.no_grad()
def save_network(network: SiameseNetwork, folder: Path) -> None:
    copy = SiameseNetwork(network.spec)
    _store(network, copy, network.spec.traits.half_precision, folder / WEIGHTS_FILE)
    for name, graph in zip(GRAPHS, graphs(copy), strict=True):
        write_file(folder / name, graph)


@torch.no_grad()
def save_refiner(network: Refiner, folder: Path) -> None:
    copy = Refiner(network.spec)
    _store(network, copy, True, folder / REFINER_WEIGHTS_FILE)
    side = network.spec.side
    crop = torch.zeros(1, side, side, 3, dtype=torch.uint8)
    memory = {"keys": copy.encode(crop).keys, "masks": torch.zeros(1, side // 2, side // 2), "boxes": torch.ones(1, 4)}
    inputs = {"crop": crop, "size": torch.ones(1, 2), **memory}
    write_file(folder / REFINER_GRAPH, _graph(copy, "refine", inputs, _REFINER_OUTPUTS, any_length=memory))
