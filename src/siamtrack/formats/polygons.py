"""Between masks and polygons, whose corners (N, 2) are in pixels from the picture's top left corner."""

from collections.abc import Iterable

import numpy as np

from siamtrack.core.geometry import Array
from siamtrack.core.masks import Mask


def outlines(mask: Mask) -> list[Array]:
    """A polygon round each part and each hole. It passes between the centres of the pixels inside and outside."""
    import contourpy

    if not mask.pixels.size:
        return []
    lines = contourpy.contour_generator(z=np.pad(mask.pixels, 1), line_type="Separate").lines(0.5)
    polygons = []
    for line in lines:
        points = np.asarray(line)[:-1] + np.array([mask.left - 0.5, mask.top - 0.5])
        turns = (np.roll(points, 1, 0) + np.roll(points, -1, 0) != 2 * points).any(1)
        polygons.append(points[turns])
    return polygons


def joined(polygons: list[Array]) -> Array:
    """One polygon of the same area: each further one hangs on the largest by a cut of no width."""
    main, *others = sorted(polygons, key=len, reverse=True)
    detours: list[list[Array]] = [[] for _ in main]
    for polygon in others:
        leave = np.square(main - polygon.mean(0)).sum(1).argmin()
        enter = np.square(polygon - main[leave]).sum(1).argmin()
        detours[leave] += [polygon[enter:], polygon[: enter + 1], main[leave, None]]
    if not others:
        return main
    return np.concatenate(
        [piece for point, detour in zip(main, detours, strict=True) for piece in (point[None], *detour)]
    )


def _fill(polygon: Array, width: int, height: int) -> Array:
    """The pixels whose centres have an odd number of edges to their left."""
    x0, y0 = polygon.T
    x1, y1 = np.roll(polygon, -1, 0).T
    first = np.ceil(np.minimum(y0, y1) - 0.5).clip(0, height).astype(int)
    counts = np.ceil(np.maximum(y0, y1) - 0.5).clip(0, height).astype(int) - first
    edge = np.repeat(np.arange(len(polygon)), counts)
    row = first[edge] + np.arange(len(edge)) - np.repeat(counts.cumsum() - counts, counts)
    x = x0[edge] + (row + 0.5 - y0[edge]) * (x1 - x0)[edge] / (y1 - y0)[edge]
    crossings = np.zeros((height, width + 1), bool)
    # Rounded, so that the two sides of a cut cross at the very same place.
    np.logical_xor.at(crossings, (row, np.ceil(x.round(6) - 0.5).clip(0, width).astype(int)), True)
    return np.logical_xor.accumulate(crossings, 1)[:, :-1]


def filled(polygons: Iterable[Array], size: tuple[int, int]) -> Mask:
    """The pixels of a frame of `size` that lie in any of the polygons."""
    polygons = list(polygons)
    points = np.concatenate(polygons)
    corner = np.floor(points.min(0)).clip(0, size).astype(int)
    width, height = np.ceil(points.max(0)).clip(0, size).astype(int) - corner
    window = np.any([_fill(polygon - corner, width, height) for polygon in polygons], 0)
    return Mask.from_window(window, int(corner[0]), int(corner[1]), size)


def resized(mask: Mask, size: tuple[int, int]) -> Mask:
    """The mask in a frame of another size, by nearest pixels."""
    if mask.size == size:
        return mask
    columns, rows = (((np.arange(new) + 0.5) * old / new).astype(int) for old, new in zip(mask.size, size, strict=True))
    return Mask.from_array(mask.to_array()[rows][:, columns])
