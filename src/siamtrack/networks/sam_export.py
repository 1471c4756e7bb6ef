"""Export SAM 2.1's steps as ONNX graphs that hold no weights.

A graph names the tensors that it needs of the published file. All that is derived from them, their eight-bit form
included, is a part of the graph that ONNX Runtime computes once, as it loads it.
"""

import inspect
import io
import warnings
from typing import Any

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor

from siamtrack.core.spec import SEGMENTER_WEIGHTS_FILE
from siamtrack.networks.sam import CELL, STEPS

_OUTPUTS = {
    "encode": ["features", "middle", "fine"],
    "attend": ["conditioned"],
    "decode": ["masks", "ious", "pointers", "presence"],
    "remember": ["memory"],
}
_VARYING = {  # the inputs whose first axis has any length
    "attend": ["memory", "cells", "ages", "log_weights", "pointers", "pointer_ages"],
    "decode": ["points", "labels"],
}
_LARGEST_WEIGHT = 64  # with larger ones, processors without VNNI overflow their sums of two products
_QUANTISED = "encode", "attend", "remember"  # the decoder takes little time, and decides the mask's edge


def _examples(side: int) -> dict[str, tuple[Tensor, ...]]:
    grid = side // CELL
    features = torch.zeros(grid**2, 256)
    middle = torch.zeros(2 * grid, 2 * grid, 64)
    fine = torch.zeros(4 * grid, 4 * grid, 32)
    numbers = torch.zeros(5, dtype=torch.int64)
    return {
        "encode": (torch.zeros(side, side, 3, dtype=torch.uint8),),
        "attend": (
            features,
            torch.zeros(5, 64),
            numbers,
            numbers.clone(),
            torch.zeros(5),
            torch.zeros(2, 256),
            torch.zeros(2),
        ),
        "decode": (features, middle, fine, torch.zeros(5, 2), numbers, torch.zeros(1)),
        "remember": (features, torch.zeros(4 * grid, 4 * grid)),
    }


def _trace(sam: Any, name: str) -> onnx.ModelProto:
    step = STEPS[name](sam).eval()
    file: Any = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the tracer warns of the fixed shapes, which are intended
        torch.onnx.export(
            step,
            _examples(sam.image_size)[name],
            file,
            input_names=list(inspect.signature(step.forward).parameters),
            output_names=_OUTPUTS[name],
            dynamic_axes={each: {0: f"{each}_count"} for each in _VARYING.get(name, [])},
            opset_version=17,
            do_constant_folding=False,
            keep_initializers_as_inputs=True,  # or equal weights would be merged under one name
            dynamo=False,
        )
    return onnx.load_from_string(file.getvalue())


def _drop_weights(graph: onnx.GraphProto, published: set[str]) -> None:
    """Leave a reference to the published tensor in place of each weight."""
    names = {tensor.name for tensor in graph.initializer}
    inputs = [each for each in graph.input if each.name not in names]
    del graph.input[:]
    graph.input.extend(inputs)
    for tensor in graph.initializer:
        if tensor.name.removeprefix("sam.") in published:
            tensor.ClearField("raw_data")
            tensor.data_location = onnx.TensorProto.EXTERNAL
            tensor.external_data.add(key="location", value=SEGMENTER_WEIGHTS_FILE)


def _eight_bit_product(x: str, weight: str, bias: str, name: str) -> list[onnx.NodeProto]:
    """A linear layer, whose weights (outputs, inputs) are scaled by row, and whose inputs are scaled as they come."""
    return [
        # Each result is held until loading ends, so none has the weights' size in float32.
        helper.make_node("ReduceMax", [weight], [f"{name}.highest"], axes=[1], keepdims=0),
        helper.make_node("ReduceMin", [weight], [f"{name}.lowest"], axes=[1], keepdims=0),
        helper.make_node("Neg", [f"{name}.lowest"], [f"{name}.depth"]),
        helper.make_node("Max", [f"{name}.highest", f"{name}.depth"], [f"{name}.max"]),
        helper.make_node("Div", [f"{name}.max", "int8.max"], [f"{name}.scale"]),
        helper.make_node("Sub", [f"{name}.max", f"{name}.max"], [f"{name}.zeros"]),
        helper.make_node("Cast", [f"{name}.zeros"], [f"{name}.zero_point"], to=onnx.TensorProto.INT8),
        helper.make_node("QuantizeLinear", [weight, f"{name}.scale", f"{name}.zero_point"], [f"{name}.rows"], axis=0),
        helper.make_node("Transpose", [f"{name}.rows"], [f"{name}.int8"], perm=[1, 0]),
        helper.make_node(
            "DynamicQuantizeMatMul", [x, f"{name}.int8", f"{name}.scale", "", bias], [name], domain="com.microsoft"
        ),
    ]


def _quantise(graph: onnx.GraphProto) -> None:
    """Make every product of activations and weights an eight-bit one, with the bias that follows it."""
    varying = {each.name for each in graph.input}
    for node in graph.node:
        if node.op_type != "Shape" and varying.intersection(node.input):
            varying.update(node.output)
    products = {
        node.output[0]: node
        for node in graph.node
        if node.op_type == "MatMul" and node.input[0] in varying and node.input[1] not in varying
    }
    factors = {node.input[1] for node in products.values()}
    transposes = {
        node.output[0]: node.input[0]
        for node in graph.node
        if node.op_type == "Transpose" and node.output[0] in factors
    }
    nodes = []
    for node in graph.node:
        if node.op_type == "Gemm" and node.input[0] in varying and node.input[1] not in varying:  # a linear layer
            x, weight, bias = node.input
            nodes += _eight_bit_product(x, weight, bias, node.output[0])
            continue
        product = next((products[each] for each in node.input if each in products), None)
        if product:
            assert node.op_type == "Add", "every product with weights is followed by its bias"
            (bias,) = set(node.input) - {product.output[0]}
            x, transposed = product.input
            nodes += _eight_bit_product(x, transposes[transposed], bias, node.output[0])
        elif node.output[0] not in products and node.output[0] not in transposes:
            nodes.append(node)
    del graph.node[:]
    graph.node.extend(nodes)
    graph.initializer.append(numpy_helper.from_array(np.array(_LARGEST_WEIGHT, np.float32), "int8.max"))


def sam_graphs(sam: Any) -> dict[str, bytes]:
    graphs = {}
    for name in STEPS:
        model = _trace(sam, name)
        _drop_weights(model.graph, set(sam.state_dict()))
        if name in _QUANTISED:
            _quantise(model.graph)
        if "com.microsoft" not in {each.domain for each in model.opset_import}:
            model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
        for node in model.graph.node:
            node.doc_string = ""
        graphs[name] = model.SerializeToString()
    return graphs
