"""Run the segmenter's four steps, which `networks/sam.py` defines, on NumPy arrays."""

import json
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
        self._tensors = _mapped_tensors(weights)  # which the sessions may go on reading
        self._sessions = {step: self._open(folder / name, threads) for step, name in SEGMENTER_GRAPHS.items()}

    def _open(self, path: Path, threads: int) -> Any:
        options = session_options(threads)
        from onnxruntime import OrtValue

        graph = path.read_bytes()
        names = [name for name in self._tensors if name.encode() in graph]
        options.add_external_initializers(names, [OrtValue.ortvalue_from_numpy(self._tensors[name]) for name in names])
        return open_session(graph, options)

    def run(self, step: str, **inputs: Array) -> list[Array]:
        return self._sessions[step].run(None, inputs)


def _mapped_tensors(path: Path) -> dict[str, Array]:
    """A safetensors file of float32, by the graphs' names. It is mapped, so it takes no memory of its own."""
    content = np.memmap(path, mode="r")
    start = 8 + int.from_bytes(content[:8].tobytes(), "little")
    header = json.loads(content[8:start].tobytes())
    header.pop("__metadata__", None)
    return {
        f"sam.{name}": np.ndarray(entry["shape"], np.float32, content, start + entry["data_offsets"][0])
        for name, entry in header.items()
    }
