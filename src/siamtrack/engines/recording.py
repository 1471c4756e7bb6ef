"""Replay a network's pass on a GPU. It is hundreds of small kernels, which take longer to launch than to run."""

import threading
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from siamtrack.core.geometry import Array

Outputs = Tensor | tuple[Tensor, ...]
Pass = Callable[..., list[Array]]


def _as_arrays(outputs: Outputs) -> list[Array]:
    return [each.float().cpu().numpy() for each in (outputs if isinstance(outputs, tuple) else [outputs])]


class _Recording(NamedTuple):
    graph: torch.cuda.CUDAGraph
    inputs: list[Tensor]
    outputs: Outputs


class _Recorded:
    """Runs in half precision, from a CUDA graph for each shape of the inputs."""

    def __init__(self, function: Callable[..., Outputs], device: torch.device) -> None:
        self._function = function
        self._device = device
        self._recordings: dict[tuple[torch.Size, ...], _Recording] = {}
        self._lock = threading.Lock()  # a recording has one place for its inputs and its outputs

    def __call__(self, *inputs: Tensor) -> list[Array]:
        shapes = tuple(each.shape for each in inputs)
        with self._lock, torch.cuda.device(self._device):
            if shapes not in self._recordings:
                self._recordings[shapes] = self._record([each.to(self._device, copy=True) for each in inputs])
            recording = self._recordings[shapes]
            for place, value in zip(recording.inputs, inputs, strict=True):
                place.copy_(value, non_blocking=True)
            recording.graph.replay()
            return _as_arrays(recording.outputs)

    def _record(self, inputs: list[Tensor]) -> _Recording:
        graph = torch.cuda.CUDAGraph()
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.autocast("cuda", torch.float16, cache_enabled=False):  # a recording cannot use the cache
            with torch.cuda.stream(stream):
                for _ in range(2):  # libraries choose their kernels and take their memory on the first runs
                    self._function(*inputs)
            torch.cuda.current_stream().wait_stream(stream)
            with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
                outputs = self._function(*inputs)
        return _Recording(graph, inputs, outputs)


def as_pass(function: Callable[..., Outputs], device: torch.device) -> Pass:
    """Tensors in and float32 arrays out. `function` must not copy to or from the host."""
    if device.type == "cuda":
        return _Recorded(function, device)
    return lambda *inputs: _as_arrays(function(*inputs))
