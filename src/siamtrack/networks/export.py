"""Write a model's folder: its spec, its weights for PyTorch, and two graphs for ONNX Runtime."""

import io
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import safetensors.torch
import torch
from onnx import numpy_helper
from torch import Tensor, nn

from siamtrack.core.files import write_file
from siamtrack.core.spec import GRAPHS, SPEC_FILE, WEIGHTS_FILE, ModelSpec, Settings, to_json
from siamtrack.networks.siamese import SiameseNetwork

_SEARCH_OUTPUTS = ["scores", "boxes", "features", "stage_scores"]


class _Method(nn.Module):
    """One of the network's methods as a module, which is what the exporter takes."""

    def __init__(self, network: SiameseNetwork, name: str) -> None:
        super().__init__()
        self.network, self.name = network, name

    def forward(self, crop: Tensor, other: Tensor) -> Any:
        return getattr(self.network, self.name)(crop, other)


def _graph(network: SiameseNetwork, method: str, inputs: dict[str, Tensor], outputs: list[str]) -> bytes:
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


@torch.no_grad()
def save_model(network: SiameseNetwork, settings: Settings, folder: Path) -> None:
    """Write a model. The light backbone's matrices are rounded to half precision, the same in both forms."""
    state = {key: value.cpu().contiguous() for key, value in network.state_dict().items()}
    spec = network.spec
    network = SiameseNetwork(spec).eval()
    if spec.traits.half_precision:
        state = {key: value.half() if value.ndim > 1 else value for key, value in state.items()}
    network.load_state_dict(state)
    write_file(folder / WEIGHTS_FILE, safetensors.torch.save(state))
    for name, graph in zip(GRAPHS, graphs(network), strict=True):
        write_file(folder / name, graph)
    write_file(folder / SPEC_FILE, to_json(ModelSpec(network=spec, settings=settings)))
