"""Run the segmenter's four steps, which `networks/sam.py` defines, on NumPy arrays."""

from pathlib import Path
from typing import Any, Protocol

from siamtrack.core.geometry import Array
from siamtrack.core.reloadable import Reloadable
from siamtrack.core.runtime import open_session, session_options
from siamtrack.core.spec import SEGMENTER_GRAPHS, SEGMENTER_WEIGHTS_FILE


class Steps(Protocol):
    def run(self, step: str, **inputs: Array) -> list[Array]: ...


class OnnxSteps(Reloadable):
    """The graphs hold no weights. They point into the published file."""

    def __init__(self, folder: Path, weights: Path, threads: int) -> None:
        content = weights.read_bytes()
        self._sessions = {step: _session(folder / name, content, threads) for step, name in SEGMENTER_GRAPHS.items()}

    def run(self, step: str, **inputs: Array) -> list[Array]:
        return self._sessions[step].run(None, inputs)


def _session(graph: Path, weights: bytes, threads: int) -> Any:
    options = session_options(threads)
    options.add_external_initializers_from_files_in_memory([SEGMENTER_WEIGHTS_FILE], [weights], [len(weights)])
    return open_session(graph.read_bytes(), options)
