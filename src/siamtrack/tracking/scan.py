"""Where to look for a lost target."""

import math

import numpy as np

from siamtrack.core.geometry import Array
from siamtrack.core.part_settings import SearchSettings
from siamtrack.engines import Query
from siamtrack.imaging.matching import squared_differences
from siamtrack.imaging.picture import Picture
from siamtrack.tracking.appearance import Appearance


def _nearest_first(xs: Array, ys: Array, centre: Array | float) -> Array:
    """The points of a grid, by their distance from `centre`."""
    points = np.stack(np.meshgrid(xs, ys), -1).reshape(-1, 2)
    return points[np.argsort(np.hypot(*(points - centre).T), kind="stable")]


class Sweeps:
    """Centres of search windows, for ever. Each sweep goes outward and reaches further, up to the whole frame."""

    def __init__(self, centre: Array, spacing: Array, bounds: Array) -> None:
        self._centre = centre
        self._spacing = spacing
        self._bounds = bounds
        self._reach = 1  # of the next sweep, in windows
        self._steps = np.zeros((0, 2))  # what is left of this one

    def __next__(self) -> Array:
        if not len(self._steps):
            first = np.maximum(-np.round(self._centre / self._spacing), -self._reach)
            last = np.minimum(np.round((self._bounds - self._centre) / self._spacing), self._reach)
            steps = _nearest_first(np.arange(first[0], last[0] + 1), np.arange(first[1], last[1] + 1), 0)
            self._steps = steps[1:] if len(steps) > 1 else steps  # the centre has had its pass
            self._reach = min(3 * self._reach, 10**9)
        step = self._steps[0]
        self._steps = self._steps[1:]
        return np.clip(self._centre + step * self._spacing, 0, self._bounds)


class CoarseSearch:
    """Places whose pixels resemble a miniature of the target. One search covers dozens of the network's windows."""

    def __init__(
        self, appearance: Appearance, centre: Array, bounds: tuple[int, int], settings: SearchSettings
    ) -> None:
        self._appearance = appearance
        self._settings = settings
        extent = (settings.coarse_side - max(appearance.miniature.shape)) / appearance.miniature_zoom
        counts = [math.ceil(bound / extent) for bound in bounds]
        xs, ys = ((np.arange(count) + 0.5) * bound / count for count, bound in zip(counts, bounds, strict=True))
        self._tiles = _nearest_first(xs, ys, centre)
        self._searches = 0
        self._matches: list[tuple[float, list[float]]] = []  # errors and places, best first

    def next(self, picture: Picture) -> Array:
        if len(self._tiles) > 1 or not self._matches:
            self._search(picture, self._tiles[self._searches % len(self._tiles)])
            self._searches += 1
        _, place = self._matches.pop(0)
        return np.array(place)

    def _search(self, picture: Picture, tile: Array) -> None:
        miniature = self._appearance.miniature
        zoom = self._appearance.miniature_zoom
        side = self._settings.coarse_side
        errors = squared_differences(picture.smooth_crop(tile, zoom, side, self._appearance.fill), miniature)
        height, width = miniature.shape[:2]
        for _ in range(self._settings.coarse_matches):
            y, x = divmod(int(errors.argmin()), errors.shape[1])
            place = tile + (np.array([x + width / 2, y + height / 2]) - side / 2) / zoom
            self._matches.append((float(errors[y, x]), np.clip(place, 0, picture.size).tolist()))
            errors[max(y - 10, 0) : y + 11, max(x - 10, 0) : x + 11] = 1e12
        self._matches = sorted(self._matches)[: self._settings.coarse_matches]


class Scan:
    """The windows to search during one spell of being lost.

    A sweep of the whole frame takes hundreds of windows if the target is small, so every third comes from the coarse
    search instead.
    """

    def __init__(
        self, appearance: Appearance, centre: Array, size: Array, bounds: tuple[int, int], settings: SearchSettings
    ) -> None:
        self._appearance = appearance
        self._settings = settings
        self._start = centre
        self._size = size
        window = appearance.query(centre, size)
        self._sweeps = Sweeps(centre, settings.spacing * window.extent, np.array(bounds))
        self._coarse = CoarseSearch(appearance, centre, bounds, settings)
        # The target may have come nearer or gone further, or its box may have drifted before it was lost.
        self._sizes = [size, size * 1.6, appearance.first_size, size, size / 1.5]
        self._windows = 0
        self._frames = 0
        self._urgent: Query | None = None

    @property
    def slowed(self) -> bool:
        """Whether the search has gone on so long that a frame should get no more than its first pass."""
        return self._windows > self._settings.eager_windows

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
        self._windows += 1
        if self._windows % 3 == 1:
            return self._appearance.query(self._coarse.next(picture), self._size)
        place = next(self._sweeps)
        if self._windows < self._settings.near_windows:
            place = place + (expected - self._start)
        size = self._sizes.pop(0)
        self._sizes.append(size)
        return self._appearance.query(np.clip(place, 0, picture.size), size)
