"""Turn the convolutions of a model's backbone into eight-bit ones."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx

from siamtrack.core.geometry import Array, Image
from siamtrack.core.machine import cores
from siamtrack.core.spec import GRAPHS
from siamtrack.engines.onnx import OnnxEngine
from siamtrack.networks.export import graphs
from siamtrack.networks.folding import fold_for_good
from siamtrack.networks.siamese import SiameseNetwork

# Not the stem: it works on raw pixels, whose mean its weights must cancel exactly.
_QUANTISED = re.compile(r"/backbone/layers\.[1-9]")


class Sample(NamedTuple):
    template: Image
    size: Array
    search: Image


class _Inputs:
    """What ONNX Runtime's calibration reads from."""

    def __init__(self, inputs: Iterator[dict[str, Array]]) -> None:
        self._inputs = inputs

    def get_next(self) -> dict[str, Array] | None:
        return next(self._inputs, None)


def quantise(network: SiameseNetwork, folder: Path, samples: list[Sample]) -> None:
    """Replace the graphs in a model's folder. The network is folded on the way."""
    from onnxruntime.quantization import QuantType, quantize_static  # after engines.onnx has turned telemetry off

    engine = OnnxEngine(folder, cores())
    feeds = (
        [{"crop": each.template, "size": each.size.astype(np.float32)} for each in samples],
        [{"crop": each.search, "template": engine.template(each.template, each.size)} for each in samples],
    )
    fold_for_good(network)
    logging.disable(logging.WARNING)  # it advises on the root logger
    try:
        for name, graph, feed in zip(GRAPHS, graphs(network), feeds, strict=True):
            model = onnx.load_from_string(graph)
            wanted = [each.name for each in model.graph.input]
            quantize_static(
                model,
                folder / name,
                _Inputs(iter([{key: each[key][None] for key in wanted} for each in feed])),
                nodes_to_quantize=[node.name for node in model.graph.node if _QUANTISED.match(node.name)],
                per_channel=True,
                activation_type=QuantType.QUInt8,
            )
    finally:
        logging.disable(logging.NOTSET)
