"""Map frames of more than eight bits to eight."""

import numpy as np

from siamtrack.core.geometry import Array


class Levels:
    """One mapping to eight bits for a whole sequence of deeper frames, chosen on its first.

    Pictures that use their type's range are scaled. Those that use a sliver of it, as a thermal camera's do, are
    stretched, and values beyond the first frame's are compressed into the ends rather than clipped.
    """

    _MARGIN = 24  # grey levels at each end, for those values

    def __init__(self, first: Array) -> None:
        values = first[np.isfinite(first)] if first.dtype.kind == "f" else first
        self._low, high = (float(values.min()), float(values.max())) if values.size else (0.0, 0.0)
        self._span = high - self._low
        scales = [65535] if first.dtype == np.uint16 else [1, 255, 65535]
        fitting = [scale for scale in scales if self._low >= 0 and high <= scale]
        self._scale = fitting[0] if fitting and (self._span >= fitting[0] / 4 or not self._span) else None
        self._table = self._map(np.arange(65536))

    def _map(self, values: Array) -> Array:
        values = np.nan_to_num(values.astype(np.float32), nan=self._low, posinf=1e15, neginf=-1e15)
        if self._scale:
            return np.rint(np.clip(values * (255 / self._scale), 0, 255)).astype(np.uint8)
        linear = self._MARGIN + (values - self._low) * ((255 - 2 * self._MARGIN) / (self._span or 1))
        inner = np.clip(linear, self._MARGIN, 255 - self._MARGIN)
        beyond = linear - inner
        return np.rint(inner + self._MARGIN * beyond / (np.abs(beyond) + 4 * self._MARGIN)).astype(np.uint8)

    def __call__(self, frame: Array) -> Array:
        return self._table.take(frame) if frame.dtype == np.uint16 else self._map(frame)
