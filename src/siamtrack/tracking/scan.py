"""Where to look for a lost target, and a check of what is found."""

from collections.abc import Iterator
from itertools import count

import numpy as np

from siamtrack.geometry import Array, Image, crop


def widening_scan(centre: Array, spacing: float, bounds: Array) -> Iterator[Array]:
    """Centres of search windows, for ever. Each sweep goes outward and reaches further, up to the whole frame."""
    across, down = (
        np.arange(-np.round(middle / spacing), np.round((bound - middle) / spacing) + 1)
        for middle, bound in zip(centre, bounds, strict=True)
    )
    for sweep in count(1):
        reach = 1.5 ** min(sweep, 30)
        steps = np.stack(np.meshgrid(across[abs(across) <= reach], down[abs(down) <= reach]), -1).reshape(-1, 2)
        for step in steps[np.argsort(np.hypot(*steps.T), kind="stable")][len(steps) > 1 :]:
            yield np.clip(centre + step * spacing, 0, bounds)


def palette(frame: Image, centre: Array, size: Array) -> Array:
    """The colours in the middle of a box, as a unit vector. The dot product of two says how alike they are."""
    patch = crop(frame, centre, np.diag(16 / (0.6 * size)), 16, (0, 0, 0))
    # Each pixel is shared between the two nearest of five levels in each channel, so no bin has a hard edge.
    shares = np.maximum(1 - np.abs(patch.reshape(-1, 3, 1) * (4 / 255) - np.arange(5)), 0)
    return np.sqrt(np.einsum("pi,pj,pk->ijk", *shares.swapaxes(0, 1)).ravel() / len(shares))
