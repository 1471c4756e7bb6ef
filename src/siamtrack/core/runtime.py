"""Open graphs in ONNX Runtime, which then makes no network connection."""

import os
from collections.abc import Sequence
from typing import Any

# ONNX Runtime sends telemetry unless this is set before it initialises. Its API switch comes too late.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def session_options(threads: int) -> Any:
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # for a program that imported it first
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4
    # Between runs, spinning threads would take the cores from the other graphs and from decoding.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return options


def open_session(graph: bytes, options: Any, providers: Sequence[Any] = ("CPUExecutionProvider",)) -> Any:
    import onnxruntime

    return onnxruntime.InferenceSession(graph, options, providers=providers)
