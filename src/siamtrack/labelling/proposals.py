"""Outline many possible objects in a frame. Encoding a crop is what costs, so each crop answers many clicks."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from siamtrack.core.geometry import Array, Box, iou
from siamtrack.core.masks import Mask
from siamtrack.imaging.picture import Picture
from siamtrack.labelling.saliency import Saliency
from siamtrack.segmenter.model import Point, Segmenter
from siamtrack.segmenter.segment import Segment

_CLICKS = 32  # in the whole frame
_REGIONS = 3  # of motion, whose boxes are prompts too
_CLOSE_VIEWS = 2  # for objects that are too small to be outlined there
_CLOSE_CLICKS = 4  # in each of them
_LEAST_QUALITY = 0.5
_LEAST_STABILITY = 0.6
_LEAST_SIDE = 8  # pixels, of a box's longer side
_LARGEST_SHARE = 0.5  # of the frame, for a box
_FULL_SIZE = 0.15  # of the frame's side. A smaller object scores less, since specks are many and easy to outline
_FILLED = 0.7  # of a box that was the prompt. Where there is no object, the segmenter fills the box
_SAME = 0.7  # the overlap of boxes from which two outlines are of one object


@dataclass(frozen=True, eq=False)
class Proposal:
    box: Box
    mask: Mask
    score: float  # how much it looks like an object that is worth following, from 0 to 1
    colour: Array


def _sides_touched(box: Box, size: tuple[int, int]) -> int:
    gaps = np.array([box.x, box.y, size[0] - box.x - box.w, size[1] - box.y - box.h])
    return int(np.count_nonzero(gaps < 0.01 * max(size)))


def _is_object(segment: Segment, size: tuple[int, int]) -> bool:
    """Ground, sky and walls are large, or run from one side of the frame to another."""
    if segment.quality < _LEAST_QUALITY or segment.stability < _LEAST_STABILITY or segment.box is None:
        return False
    box = segment.box
    if max(box.w, box.h) < _LEAST_SIDE or box.w * box.h > _LARGEST_SHARE * size[0] * size[1]:
        return False
    return _sides_touched(box, size) < 2 and not segment.cut_off(size)


def _holds(window: Box, point: Point) -> bool:
    return bool((np.abs(window.centre - point) < window.size / 2).all())


def _close_views(segmenter: Segmenter, size: tuple[int, int], points: list[Point]) -> Iterator[tuple[Box, list[Point]]]:
    """Windows round the best points, and the clicks in each."""
    for _ in range(_CLOSE_VIEWS):
        if points:
            window = segmenter.window(Box.around(points[0], [min(size) / 3] * 2), 0, size)
            yield window, [point for point in points if _holds(window, point)][:_CLOSE_CLICKS]
            points = [point for point in points if not _holds(window, point)]


def _readings(segmenter: Segmenter, picture: Picture, saliency: Saliency) -> Iterator[Segment]:
    points = saliency.points(_CLICKS)
    whole = segmenter.encode(picture, Box(0, 0, *picture.size))
    for region in saliency.moving_regions(_REGIONS):
        segment = segmenter.prompt(whole, region).segments[0]
        if segment.area < _FILLED * region.w * region.h:
            yield segment
    close = [(segmenter.encode(picture, view), own) for view, own in _close_views(segmenter, picture.size, points)]
    for crop, clicks in [(whole, points), *close]:
        for click in clicks:
            yield from segmenter.prompt(crop, inside=[click]).segments[1:]  # from a part to the whole


def _score(segment: Segment, mask: Mask, motion: float, contrast: float) -> float:
    assert mask.box
    share = math.sqrt(mask.area / math.prod(mask.size))
    score = math.sqrt(segment.quality * segment.stability)
    score *= 0.2 + 0.5 * math.sqrt(motion) + 0.3 * contrast
    score *= 0.5 + 0.5 * min(share / _FULL_SIZE, 1)
    return score / 2 if _sides_touched(mask.box, mask.size) else score  # it is cut off, and may be about to leave


def propose(segmenter: Segmenter, pictures: list[Picture]) -> list[Proposal]:
    """The objects in the first picture, the best first. The next few pictures tell what moves."""
    size = pictures[0].size
    saliency = Saliency(pictures)
    segments = [segment for segment in _readings(segmenter, pictures[0], saliency) if _is_object(segment, size)]
    proposals: list[Proposal] = []
    for segment in sorted(segments, key=lambda each: -each.quality * each.stability):
        mask = segment.mask(size)
        if mask.box is None or any(iou(mask.box, other.box) > _SAME for other in proposals):
            continue
        motion, contrast, colour = saliency.describe(mask)
        proposals.append(Proposal(mask.box, mask, _score(segment, mask, motion, contrast), colour))
    return sorted(proposals, key=lambda each: -each.score)
