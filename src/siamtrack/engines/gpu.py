"""Search for all of a frame's targets in one batch, from crops that are made on the device."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from siamtrack.core.geometry import Array
from siamtrack.engines import BatchEngine, Query, Response
from siamtrack.engines.pytorch import TorchEngine
from siamtrack.imaging.picture import Picture

LARGEST_BATCH = 16


class DeviceEngine(TorchEngine, BatchEngine):
    def _tensor(self, array: Array) -> Tensor:
        return torch.from_numpy(array).to(self._device)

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
            count = len(batch)
            batch += batch[:1] * ((1 << (count - 1).bit_length()) - count)  # so that few sizes need recording
            templates = np.stack([each.template for each in batch])
            responses += self._responses(self._crops(frame, batch), templates)[:count]
        return responses
