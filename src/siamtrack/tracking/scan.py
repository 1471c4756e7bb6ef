"""Where to look for a lost target."""

import itertools
import math
from collections.abc import Iterator
from itertools import cycle

import numpy as np

from siamtrack.core.geometry import Array
from siamtrack.engines import Query
from siamtrack.imaging.matching import squared_differences
from siamtrack.imaging.picture import Picture
from siamtrack.tracking.appearance import Appearance

SPACING = 0.7  # between windows, as a share of their side
GLANCE = 128  # the side of a glance, in the pixels of the target's miniature
NEAR_TURNS = 40  # windows for which the sweep moves along with the expected place
EAGER_TURNS = 100
LIKENESSES = 3  # places kept from a glance


def widening_scan(centre: Array, spacing: float, bounds: Array) -> Iterator[Array]:
    """Centres of search windows, for ever. Each sweep goes outward and reaches further, up to the whole frame."""
    across, down = (
        np.arange(-np.round(middle / spacing), np.round((bound - middle) / spacing) + 1)
        for middle, bound in zip(centre, bounds, strict=True)
    )
    for sweep in itertools.count(1):
        reach = 3 ** min(sweep - 1, 30)
        steps = np.stack(np.meshgrid(across[abs(across) <= reach], down[abs(down) <= reach]), -1).reshape(-1, 2)
        for step in steps[np.argsort(np.hypot(*steps.T), kind="stable")][len(steps) > 1 :]:
            yield np.clip(centre + step * spacing, 0, bounds)


class Scan:
    """The windows to search during one spell of being lost.

    A sweep of the whole frame takes hundreds of windows if the target is small. So every third window goes to a place
    whose pixels resemble the target's, found by a glance that covers dozens of windows at once.
    """

    def __init__(
        self, appearance: Appearance, centre: Array, size: Array, first_size: Array, bounds: tuple[int, int]
    ) -> None:
        self._appearance, self._start, self._size = appearance, centre, size
        self._turn = self._frames = 0
        window = appearance.query(centre, size)
        self._windows = widening_scan(centre, SPACING * window.side / window.zoom, np.array(bounds))
        # The target may have come nearer or gone further, or its box may have drifted before it was lost.
        self._sizes = cycle([size, size * 1.6, first_size, size, size / 1.5])
        extent = (GLANCE - max(appearance.miniature.shape)) / appearance.miniature_zoom
        counts = [math.ceil(bound / extent) for bound in bounds]
        axes = ((np.arange(count) + 0.5) * bound / count for count, bound in zip(counts, bounds, strict=True))
        tiles = np.stack(np.meshgrid(*axes), -1).reshape(-1, 2)
        self._tiles = cycle(tiles[np.argsort(np.hypot(*(tiles - centre).T), kind="stable")])
        self._tiled = len(tiles) > 1
        self._likenesses: list[tuple[float, list[float]]] = []
        self._urgent: Query | None = None

    @property
    def tired(self) -> bool:
        """Whether the search has gone on so long that a frame should get no more than its first pass."""
        return self._turn > EAGER_TURNS

    def takes_first_pass(self) -> bool:
        """Call once a frame. After a while, the place where the target was expected needs only every third."""
        self._frames += 1
        return self._urgent is not None or (self._frames > 5 and self._frames % 3 > 0)

    def put_first(self, centre: Array, size: Array) -> None:
        """Look here next, to confirm what there was no pass left for."""
        self._urgent = self._appearance.query(centre, size)

    def next(self, picture: Picture, expected: Array) -> Query:
        """`expected` is where the target would be by now."""
        if urgent := self._urgent:
            self._urgent = None
            return urgent
        self._turn += 1
        if self._turn % 3 == 1:
            if self._tiled or not self._likenesses:
                self._glance(picture)
            return self._appearance.query(np.array(self._likenesses.pop(0)[1]), self._size)
        place = next(self._windows) + (expected - self._start if self._turn < NEAR_TURNS else 0)
        return self._appearance.query(np.clip(place, 0, picture.size), next(self._sizes))

    def _glance(self, picture: Picture) -> None:
        tile, miniature, zoom = next(self._tiles), self._appearance.miniature, self._appearance.miniature_zoom
        area = picture.smooth_crop(tile, zoom, GLANCE, self._appearance.fill)
        errors = squared_differences(area, miniature)
        height, width = miniature.shape[:2]
        for _ in range(LIKENESSES):
            y, x = divmod(int(errors.argmin()), errors.shape[1])
            error = float(errors[y, x])
            place = tile + (np.array([x + width / 2, y + height / 2]) - GLANCE / 2) / zoom
            self._likenesses.append((error, np.clip(place, 0, picture.size).tolist()))
            errors[max(y - 10, 0) : y + 11, max(x - 10, 0) : x + 11] = 1e12
        self._likenesses = sorted(self._likenesses)[:LIKENESSES]
