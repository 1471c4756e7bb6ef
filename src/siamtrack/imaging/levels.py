"""Map frames of more than eight bits to eight."""

import numpy as np

from siamtrack.core.geometry import Array


def _local_medians(image: Array) -> Array:
    """The median of each 3x3 square, away from the border, where thermal cameras keep rows of their own data."""
    inner = image[2:-2, 2:-2]
    height, width = inner.shape[:2]
    shifted = [inner[y : height - 2 + y, x : width - 2 + x] for y in range(3) for x in range(3)]
    return np.partition(np.stack(shifted, -1), 4)[..., 4]


def _usual_range(image: Array) -> tuple[float, float]:
    """The lowest and highest value, leaving out stuck pixels.

    A percentile would also leave out a small target, which differs from stuck pixels in that it fills a 3x3 square.
    """
    values = image[np.isfinite(image)]
    if not values.size:
        return 0.0, 0.0
    if image.ndim >= 2 and min(image.shape[:2]) >= 16:
        medians = _local_medians(image)
        medians = medians[np.isfinite(medians)]
        if image.dtype.kind != "f":  # a cluster of dead pixels is at an end of the type's range
            limits = np.iinfo(image.dtype)
            alive = medians[(medians > limits.min) & (medians < limits.max)]
            medians = alive if alive.size > 0.99 * medians.size else medians
        low, high = (float(medians.min()), float(medians.max())) if medians.size else (0.0, 0.0)
        if high > low:
            values = values[(values >= low - (high - low)) & (values <= high + (high - low))]
    return float(values.min()), float(values.max())


class Levels:
    """One mapping to eight bits for a whole sequence of deeper frames, chosen on its first.

    Pictures that use their type's range are scaled. Those that use a sliver of it, as a thermal camera's do, are
    stretched, and values beyond the first frame's are compressed into the ends rather than clipped.
    """

    _MARGIN = 24  # grey levels at each end, for those values

    def __init__(self, first: Array) -> None:
        self._low, high = _usual_range(first)
        self._span = high - self._low
        scales = [65535] if first.dtype == np.uint16 else [1, 255, 65535]
        fitting = [scale for scale in scales if self._low >= 0 and high <= scale]
        fills_range = fitting and (self._span >= fitting[0] / 4 or not self._span)
        self._scale = fitting[0] if fills_range else None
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
