"""Where in a frame objects are likely: what moves against the background, and what differs from its surroundings."""

import numpy as np
from scipy import ndimage

from siamtrack.core.geometry import Array, Box
from siamtrack.core.masks import Mask
from siamtrack.imaging.picture import LUMA, Picture
from siamtrack.imaging.warps import resize
from siamtrack.motion.registration import Reference, View, transform
from siamtrack.segmenter.model import Point

_SIDE = 320  # the maps' longer side, at most
_FULL_CHANGE = 25.0  # grey levels that count as certain motion
_FULL_CONTRAST = 60.0  # the distance between colours that counts as standing out fully
_MOTION_LEVELS = 0.25, 0.5  # from which a patch moves. The higher one parts objects that the lower joins
_NO_BOXES = np.zeros((0, 4))


def _change(grey: Array, later: Array) -> Array:
    """How much each pixel differs in a later picture, once the camera's motion is undone."""
    before = View(grey, _NO_BOXES)
    after = View(later, _NO_BOXES)
    shift = after.shift_from(before)
    match = Reference(before).find(after, shift)
    height, width = grey.shape
    pixels = np.arange(width) + 1j * np.arange(height)[:, None]
    places = transform(match.matrix if match else np.eye(3), pixels)
    aligned = ndimage.map_coordinates(after.grey, [places.imag, places.real], order=1, cval=np.nan)
    return np.nan_to_num(np.abs(aligned - before.grey))


def _contrast(colours: Array, radius: float) -> Array:
    """How much blobs of about this radius differ from their surroundings."""
    centre = ndimage.gaussian_filter(colours, (radius, radius, 0))
    surround = ndimage.gaussian_filter(centre, (4 * radius, 4 * radius, 0))
    return np.minimum(np.linalg.norm(centre - surround, axis=-1) / _FULL_CONTRAST, 1)


class Saliency:
    """Maps of a clip's first frame, from 0 to 1. Points, boxes and masks are in the frame's pixels."""

    def __init__(self, pictures: list[Picture]) -> None:
        frame = np.array(pictures[0].size)
        width, height = np.maximum(frame * min(1, _SIDE / frame.max()), 2).astype(int).tolist()
        self._scale = np.array([width, height]) / frame
        first, *later = (resize(each.rgb(), (width, height)).astype(np.float32) for each in pictures[:4])
        self._colours = first
        # A difference also marks where an object has gone to. Only where it came from differs in both.
        change = np.minimum(_change(first @ LUMA, later[0] @ LUMA), _change(first @ LUMA, later[-1] @ LUMA))
        self._motion = np.minimum(change / _FULL_CHANGE, 1)
        moving = ndimage.gaussian_filter(self._motion, 1) + ndimage.gaussian_filter(self._motion, 3)
        self._interest = moving + _contrast(first, 1.5) / 2 + _contrast(first, 6)

    def points(self, count: int) -> list[Point]:
        """The most promising places, the best first. Each one damps its surroundings, so that they spread out."""
        interest = self._interest.copy()
        rows, columns = np.indices(interest.shape)
        reach = max(interest.shape) / 16
        points = []
        for _ in range(count):
            row, column = divmod(int(interest.argmax()), interest.shape[1])
            x, y = (np.array([column, row]) + 0.5) / self._scale
            points.append((float(x), float(y)))
            interest *= 1 - np.exp(-((rows - row) ** 2 + (columns - column) ** 2) / (2 * reach**2))
        return points

    def moving_regions(self, count: int) -> list[Box]:
        """The largest patches of motion. A click on a person finds a shoe or a shirt, and such a box finds it all."""
        boxes = []
        for level in _MOTION_LEVELS:
            regions, _ = ndimage.label(ndimage.gaussian_filter(self._motion, 3) > level)
            bounds = ndimage.find_objects(regions)
            for region in np.argsort(-np.bincount(regions.ravel())[1:])[:count]:
                rows, columns = bounds[region]
                corner = np.array([columns.start, rows.start]) / self._scale
                size = np.array([columns.stop, rows.stop]) / self._scale - corner
                boxes.append(Box(*corner.tolist(), *size.tolist()))
        return boxes

    def describe(self, mask: Mask) -> tuple[float, float, Array]:
        """How much an object moves, how much it differs from a ring round it, and its mean colour."""
        inside = np.zeros(self._motion.shape, bool)
        rows, columns = np.nonzero(mask.pixels)
        across, down = self._scale
        inside[((rows + mask.top) * down).astype(int), ((columns + mask.left) * across).astype(int)] = True
        ring = ndimage.maximum_filter(inside, 9) & ~inside
        colour = self._colours[inside].mean(0)
        distances = np.linalg.norm(self._colours[ring] - colour, axis=-1)
        contrast = min(float(np.median(distances)) / _FULL_CONTRAST, 1) if ring.any() else 0.0
        return float(self._motion[inside].mean()), contrast, colour
