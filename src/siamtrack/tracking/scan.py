"""Where to look for a lost target."""

from collections.abc import Iterator
from itertools import count

import numpy as np

from siamtrack.geometry import Array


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
