"""Outline an object in one frame, from a box, clicks or a mask."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from siamtrack.core.errors import InputError
from siamtrack.core.geometry import Box, bounds
from siamtrack.core.masks import Mask
from siamtrack.imaging.picture import Picture
from siamtrack.segmenter.model import Crop, Point, Segmenter
from siamtrack.segmenter.segment import Segment, coverage

BOX_SLACK = 1.1  # the most by which a mask may outgrow the box that prompted it
_NEARLY_WHOLE = 0.6  # of the frame's area, from which a crop shows too little more to be worth encoding
_POOR_QUALITY = 0.25  # of what a click finds in the whole frame, under which it is tried in a close view too
_BACKGROUND = 0.25  # and the share of the frame over which it is
_CERTAIN = 10.0  # the logit of a pixel that is known


class Outliner:
    """Keeps its last crop, so that a further click on the same object costs a twentieth of the first."""

    def __init__(self, segmenter: Segmenter, picture: Picture) -> None:
        self._segmenter = segmenter
        self._settings = segmenter.settings
        self._picture = picture
        self._crop: Crop | None = None
        self._subject: object = None  # the box, or the first click, that the crop was placed for

    @cached_property
    def _whole(self) -> Crop:
        return self._encode(Box(0, 0, *self._picture.size), 0)

    def prepare(self) -> None:
        """Look at the whole frame now, while the user aims, which makes the first click quicker."""
        _ = self._whole

    def outline(
        self, box: Sequence[float] | None = None, inside: Sequence[Point] = (), outside: Sequence[Point] = ()
    ) -> Mask:
        """The object in `box`, or under the points `inside`, without what lies under the points `outside`."""
        _, segment = self.segment(None if box is None else Box(*box), inside, outside)
        return segment.mask(self._picture.size)

    def segment(
        self, box: Box | None, inside: Sequence[Point] = (), outside: Sequence[Point] = ()
    ) -> tuple[Crop, Segment]:
        if box is None and not inside:
            raise InputError("an outline needs a box, or a point on the object")
        if box and not inside and not outside:
            self._crop, segment = self._from_box(box)
            self._subject = box
            return self._crop, segment
        subject = box or tuple(inside[0])
        crop = self._crop
        if crop is None or subject != self._subject:
            crop = self._crop_for(box) if box else self._find_object(inside[0])
        segment = self._from_clicks(crop, box, inside, outside)
        if segment.cut_off(self._picture.size) or not all(_holds(crop.window, point) for point in inside):
            crop, segment = self._widened(segment, box, inside, outside)
        self._crop = crop
        self._subject = subject
        return crop, segment

    def adopt(self, mask: Mask) -> tuple[Crop, Segment]:
        """A mask that is given, and is not empty, as the segmenter would have put it."""
        assert mask.box
        crop = self._encode(mask.box, self._settings.context)
        segment = self._segmenter.prompt(crop, mask.box).segments[0]  # for its pointer
        covered = coverage(mask, crop.window, len(segment.logits))
        return crop, replace(segment, logits=(2 * covered - 1) * _CERTAIN)

    def _encode(self, box: Box, context: float) -> Crop:
        return self._segmenter.encode(self._picture, self._segmenter.window(box, context, self._picture.size))

    def _crop_for(self, box: Box) -> Crop:
        window = self._segmenter.window(box, self._settings.context, self._picture.size)
        if window.size.prod() > _NEARLY_WHOLE * np.prod(self._picture.size):
            return self._whole
        return self._segmenter.encode(self._picture, window)

    def _widened(
        self, cut: Segment, box: Box | None, inside: Sequence[Point], outside: Sequence[Point]
    ) -> tuple[Crop, Segment]:
        """The whole frame shows how far an object reaches, so it takes at most one more crop."""
        rough = self._from_clicks(self._whole, box, inside, outside)
        corners = [each.box[:2] + share * each.box.size for each in (cut, rough) if each.box for share in (0, 1)]
        crop = self._crop_for(bounds(np.array([*corners, *inside]))) if corners else self._whole
        segment = rough if crop is self._whole else self._from_clicks(crop, box, inside, outside)
        return (self._whole, rough) if segment.cut_off(self._picture.size) else (crop, segment)

    def _find_object(self, point: Point) -> Crop:
        """A click says nothing of the object's size. In the whole frame, a tiny one is lost in its background."""
        size = self._picture.size
        chosen = self._from_clicks(self._whole, None, [point], [])
        if chosen.quality < _POOR_QUALITY or chosen.area > _BACKGROUND * np.prod(size):
            close = self._from_clicks(self._encode(Box.around(point, [min(size) / 3] * 2), 0), None, [point], [])
            if close.quality > chosen.quality and not close.cut_off(size):
                chosen = close
        return self._crop_for(chosen.box) if chosen.box else self._whole

    def _from_box(self, box: Box) -> tuple[Crop, Segment]:
        """A close crop gives the finest mask. But in a loose box it may find only the background, and then knows it."""
        settings = self._settings
        readings = []
        for context in settings.prompt_context, settings.search_context:
            crop = self._encode(box, context)
            for inside in [], [tuple(box.centre)]:
                readings.append((crop, self._segmenter.prompt(crop, box, inside).segments[0]))
        best = max(readings, key=lambda reading: reading[1].quality)
        crop, segment = best if best[1].quality > readings[0][1].quality + settings.prompt_margin else readings[0]
        return crop, segment.within(box, BOX_SLACK)

    def _from_clicks(self, crop: Crop, box: Box | None, inside: Sequence[Point], outside: Sequence[Point]) -> Segment:
        outside = [point for point in outside if _holds(crop.window, point)]
        segments = self._segmenter.prompt(crop, box, inside, outside).segments
        if box or outside or len(inside) > 1:
            # Of those that honour the most clicks, the first, which is trained for a prompt with one meaning.
            return max(segments, key=lambda each: _clicks_met(each, inside, outside))
        # A lone click may mean a part or the whole, and people follow whole objects.
        least = max(each.quality for each in segments[1:]) - self._settings.click_tolerance
        return max((each for each in segments[1:] if each.quality >= least), key=lambda each: each.area)


def _holds(window: Box, point: Point) -> bool:
    return window.x <= point[0] <= window.x + window.w and window.y <= point[1] <= window.y + window.h


def _clicks_met(segment: Segment, inside: Sequence[Point], outside: Sequence[Point]) -> int:
    met = [point for point in inside if segment.covers(point)]
    met += [point for point in outside if not segment.covers(point)]
    return len(met)
