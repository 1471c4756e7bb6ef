"""Run a network on a GPU: crops made on the device, targets in one batch, half precision and CUDA graphs."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from siamtrack.core.spec import NetworkSpec
from siamtrack.engines import BatchEngine, Query, Response
from siamtrack.engines.pytorch import TorchEngine
from siamtrack.imaging.picture import Picture

LARGEST_BATCH = 16


class DeviceEngine(TorchEngine, BatchEngine):
    """The part that works on any device."""

    def _crops(self, frame: Tensor, queries: list[Query]) -> Tensor:
        """What `Query.crop` gives, from a frame (1, 4, H, W) whose last channel is 1 and so marks the padding."""
        side = queries[0].side
        bounds = np.array([frame.shape[3], frame.shape[2]])
        steps = (np.arange(side) + 0.5 - side / 2)[:, None]
        axes = self._tensor(np.stack([2 * (each.centre + steps / each.zoom) / bounds - 1 for each in queries])).float()
        grid = torch.stack(torch.broadcast_tensors(axes[:, None, :, 0], axes[:, :, None, 1]), -1)
        sampled = functional.grid_sample(frame, grid.flatten(0, 1)[None], align_corners=False)
        pixels = sampled[0].permute(1, 2, 0).unflatten(0, (len(queries), side))
        fills = self._tensor(np.array([each.fill for each in queries], np.float32))[:, None, None]
        inside = pixels[..., 3:] > 0.998
        return torch.where(inside, pixels[..., :3], fills).round().to(torch.uint8)

    @torch.inference_mode()
    def search_all(self, picture: Picture, queries: list[Query]) -> list[Response]:
        if not queries:
            return []
        pixels = torch.tensor(np.ascontiguousarray(picture.rgb()), device=self._device)
        frame = functional.pad(pixels, (0, 1), value=1).permute(2, 0, 1)[None].float()
        responses = []
        for start in range(0, len(queries), LARGEST_BATCH):
            batch = queries[start : start + LARGEST_BATCH]
            responses += self._responses(self._crops(frame, batch), np.stack([each.template for each in batch]))
        return responses


class _Recording(NamedTuple):
    graph: torch.cuda.CUDAGraph
    inputs: tuple[Tensor, Tensor]
    outputs: tuple[Tensor, ...]


class CudaEngine(DeviceEngine):
    """A search is hundreds of small kernels, so it is recorded once for each size of batch and then replayed."""

    def __init__(self, spec: NetworkSpec, weights: Path, threads: int, device: torch.device) -> None:
        super().__init__(spec, weights, threads, device)
        self._network.backbone.layers.half()
        self._recordings: dict[int, _Recording] = {}

    @staticmethod
    def _half() -> torch.autocast:
        return torch.autocast("cuda", torch.float16, cache_enabled=False)  # a recording cannot use the cache

    def _encode(self, crops: Tensor, sizes: Tensor) -> Tensor:
        with self._half():
            return super()._encode(crops, sizes)

    def _record(self, size: int, crops: Tensor, templates: Tensor) -> _Recording:
        inputs = crops.new_zeros(size, *crops.shape[1:]), templates.new_zeros(size, *templates.shape[1:])
        graph = torch.cuda.CUDAGraph()
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with self._half():
            with torch.cuda.stream(stream):
                for _ in range(3):  # libraries choose their kernels and take their memory on the first runs
                    self._network.search(*inputs)
            torch.cuda.current_stream().wait_stream(stream)
            with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
                outputs = self._network.search(*inputs)
        return _Recording(graph, inputs, outputs)

    def _search(self, crops: Tensor, templates: Tensor) -> tuple[Tensor, ...]:
        count = len(crops)
        size = 1 << (count - 1).bit_length()
        with torch.cuda.device(self._device):
            if size not in self._recordings:
                self._recordings[size] = self._record(size, crops, templates)
            graph, inputs, outputs = self._recordings[size]
            inputs[0][:count] = crops
            inputs[1][:count] = templates
            graph.replay()
        return tuple(each[:count] for each in outputs)
