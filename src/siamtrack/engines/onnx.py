"""Run a model's two graphs in ONNX Runtime."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from siamtrack.core.errors import InputError
from siamtrack.core.geometry import Array, Image
from siamtrack.engines import GRAPHS, Response

# ONNX Runtime sends telemetry unless this is set before it initialises. Its API switch comes too late.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def _session(path: Path, threads: int) -> Any:
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # for a program that imported it first
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4
    # Between runs, spinning threads would take the cores from the other graph and from decoding.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    options.add_session_config_entry("session.x64quantprecision", "1")  # int8 would overflow without VNNI
    try:
        return onnxruntime.InferenceSession(path.read_bytes(), options, providers=["CPUExecutionProvider"])
    except Exception as error:  # its own errors share no narrower base
        raise InputError(f"{path} is not a readable ONNX graph: {str(error).splitlines()[0]}") from None


class OnnxEngine:
    def __init__(self, folder: Path, threads: int) -> None:
        self._template, self._search = (_session(folder / name, threads) for name in GRAPHS)

    def template(self, crop: Image, size: Array) -> Array:
        inputs = {"crop": crop[None], "size": size[None].astype(np.float32)}
        # The depthwise head has no use for the size, so its graph has no such input.
        return self._template.run(None, {each.name: inputs[each.name] for each in self._template.get_inputs()})[0][0]

    def search(self, crop: Image, template: Array) -> Response:
        return Response(*(each[0] for each in self._search.run(None, {"crop": crop[None], "template": template[None]})))
