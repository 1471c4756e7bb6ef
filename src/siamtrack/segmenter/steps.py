"""Run the segmenter's four steps, which `networks/sam.py` defines, on NumPy arrays."""

import json
import mmap
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from siamtrack.core.geometry import Array
from siamtrack.core.reloadable import Reloadable
from siamtrack.core.runtime import open_session, session_options
from siamtrack.core.spec import SEGMENTER_GRAPHS


class Steps(Protocol):
    def run(self, step: str, **inputs: Array) -> list[Array]: ...


class OnnxSteps(Reloadable):
    """The graphs hold no weights. They name the tensors of the published file."""

    def __init__(self, folder: Path, weights: Path, threads: int) -> None:
        with weights.open("rb") as file:
            self._content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)  # which the sessions may go on reading
        self._sessions = {step: self._open(folder / name, threads) for step, name in SEGMENTER_GRAPHS.items()}

    def _open(self, path: Path, threads: int) -> Any:
        options = session_options(threads)
        options.enable_mem_pattern = False  # it takes a second block for all activations, and gains no time
        from onnxruntime import OrtValue

        graph = path.read_bytes()
        tensors = {name: tensor for name, tensor in _tensors(self._content).items() if name.encode() in graph}
        options.add_external_initializers(list(tensors), list(map(OrtValue.ortvalue_from_numpy, tensors.values())))
        session = open_session(graph, options)
        if hasattr(mmap, "MADV_DONTNEED"):  # the session has made its own forms of the weights
            self._content.madvise(mmap.MADV_DONTNEED)
        return session

    def run(self, step: str, **inputs: Array) -> list[Array]:
        return self._sessions[step].run(None, inputs)


def _tensors(content: mmap.mmap) -> dict[str, Array]:
    """Views of a safetensors file of float32, by the graphs' names."""
    start = 8 + int.from_bytes(content[:8], "little")
    header = json.loads(content[8:start])
    header.pop("__metadata__", None)
    return {
        f"sam.{name}": np.ndarray(entry["shape"], np.float32, content, start + entry["data_offsets"][0])
        for name, entry in header.items()
    }
