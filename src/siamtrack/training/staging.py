"""Stage two views of one object, and shoot crops of them.

A plain crop around an object in a still is mostly padding and the same pixels twice, which makes the task trivial.
So objects get new surroundings, distractors, occluders and warps.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from siamtrack.core.geometry import Array, Box, Image, bounds, context_size, iou, linear_map, mean_colour
from siamtrack.training import photometry
from siamtrack.training.corpus import Corpus, Drawn, Subject, outlined_views
from siamtrack.training.painting import CORNERS, Canvas, Place, Style, contour_of
from siamtrack.training.recipe import Augmentation

Framing = Callable[[Array], tuple[Array, Array]]  # from an object's size: each axis's zoom, and its centre in the crop
_LEAST_SEEN = 0.2  # the share of a target that must be inside the frame


@dataclass(frozen=True)
class Take:
    """One view of an object, and how it is to be shown."""

    drawn: Drawn
    subject: Subject
    pose: Array
    style: Style
    scenery: Subject | None  # what is behind it, if not a flat colour
    still: bool  # whether the other view has the same pixels


class Shot(NamedTuple):
    canvas: Canvas
    box: Box | None  # in the crop, unless the object is out of the frame
    place: Place


class Stage:
    """What it makes depends only on the corpus and the random generator."""

    def __init__(self, corpus: Corpus, options: Augmentation, rng: np.random.Generator, masks: bool = False) -> None:
        self.corpus = corpus
        self.options = options
        self.rng = rng
        self._masks = masks

    def chance(self, share: float) -> bool:
        return share > 0 and self.rng.random() < share

    def spread(self, deviation: float) -> float:
        """A log-normal factor without the far tails."""
        return float(np.exp(deviation * min(2.5, max(-2.5, self.rng.normal()))))

    def takes(self) -> tuple[Take, Take]:
        """An object, and the same one at another time."""
        rng = self.rng
        options = self.options
        drawn = self.corpus.draw(rng)
        before, after = self._two_views(drawn)
        still = len(drawn.track.boxes) == 1
        outlined = before.outline is not None and after.outline is not None
        style: Style = "whole"
        turning = 1.0
        if self.chance(options.rod):
            before = after = self._rod(before)
            style = "cutout"
            turning = rng.choice([0, 0.1, 1])
        elif still and self.chance(options.part):
            before = after = self._part(before)
        elif self.chance(options.paste if still else options.video_paste if outlined else 0):
            style = "cutout"
        if self.chance(options.margin):
            margins = np.array([[-0.5], [0.5]]) * np.exp(rng.normal(0, 0.22, (2, 2)))
            before = replace(before, drawn=margins)
            after = replace(after, drawn=margins)
        scenery = None
        if style != "whole" or (still and self.chance(options.fill)):
            scenery = self.corpus.any_subject(rng)
        first = Take(drawn, before, self._pose(0.7 * turning, options.mirror), style, scenery, still)
        if scenery and self.chance(0.5):
            scenery = self.corpus.any_subject(rng)
        mirror = 0 if before.drawn is not None else options.mirror * (0.3 if still else 0.1)
        change = self._pose(turning * (1.0 if still else 0.5), mirror)
        return first, replace(first, subject=after, pose=change @ first.pose, scenery=scenery)

    def _two_views(self, drawn: Drawn) -> tuple[Subject, Subject]:
        track = drawn.track
        views = np.array((self._masks and outlined_views(track)) or range(len(track.boxes)))
        first = views[self.rng.integers(len(views))]
        near = views[(np.abs(views - first) <= drawn.subset.frame_range) & (views != first)]
        second = near[self.rng.integers(len(near))] if len(near) else first
        return self.corpus.subject(track, int(first)), self.corpus.subject(track, int(second))

    def _pose(self, strength: float, mirror: float) -> Array:
        tumble = 5 if self.chance(0.08) else 1
        angle = self.rng.normal(0, self.options.rotation * strength * tumble)
        return linear_map(angle, self.spread(self.options.stretch * strength), self.chance(mirror))

    def _part(self, subject: Subject) -> Subject:
        """A piece of an object, since users also track faces, wheels and hands."""
        size = subject.box.size * self.rng.uniform(0.35, 0.7, 2)
        centre = subject.box.centre + self.rng.uniform(-0.5, 0.5, 2) * (subject.box.size - size)
        return Subject(subject.image, Box.around(centre, size))

    def _rod(self, subject: Subject) -> Subject:
        """A thin strip of a picture, often almost of one colour. Few data sets label such things."""
        rng = self.rng
        length = 0.8 * min(subject.image.shape[:2])
        size = rng.permutation([length, length / np.exp(rng.uniform(2, 3.8))])
        box = Box.around(np.divide(subject.image.shape[1::-1], 2), size)
        colours = np.eye(4) * rng.choice([0.1, 0.3, 1])
        colours[:3, 3] = (1 - colours[0, 0]) * (rng.uniform(0, 255) + rng.normal(0, 50, 3))
        return Subject(photometry.recolour(subject.image, colours), box, box[:2] + CORNERS * box.size)

    def _direction(self) -> Array:
        return linear_map(self.rng.uniform(0, 360))[0]

    def neighbour(self, take: Take) -> Subject | None:
        """Another object in the same picture, of the same category if there is one."""
        track = take.drawn.track
        others = [other for other in take.drawn.scene if other is not track]
        others = [other for other in others if other.category == track.category] or others
        if not others or take.subject.location is None:
            return None
        other = others[self.rng.integers(len(others))]
        if take.subject.location not in other.pictures:
            return None
        subject = self.corpus.subject(other, other.pictures.index(take.subject.location))
        return subject if _overlap(subject.box, take.subject.box) < 0.25 else None

    def elsewhere(self, subject: Subject) -> Subject:
        """A box of about the same size, near by in the same picture."""
        box = subject.box
        direction = self._direction()
        step = direction / np.abs(direction).max() * box.size * self.rng.uniform(0.9, 2)
        centre = box.centre + step
        outside = (centre < 0) | (centre > subject.image.shape[1::-1])
        centre = np.where(outside, box.centre - step, centre)
        return Subject(subject.image, Box.around(centre, box.size * self.spread(0.15)))

    def backdrop(self, scenery: Subject, side: int, zoom: Array | float) -> Canvas:
        centre = self.rng.uniform(0.2, 0.8, 2) * scenery.image.shape[1::-1]
        linear = np.reshape(zoom, (-1, 1)) * self._pose(1, 0.5) * self.spread(0.25)
        return Canvas.backdrop(scenery.image, linear, centre, side)

    def shoot(self, take: Take, side: int, framing: Framing, harshness: float, twins: bool = True) -> Shot:
        """A crop of a take. `harshness` scales the chances of all that makes it hard."""
        options = self.options
        subject = take.subject
        contour = contour_of(subject)
        posed = bounds((contour - subject.box.centre) @ take.pose.T)
        zoom, centre = framing(posed.size)
        place = Place(zoom[:, None] * take.pose, subject.box.centre, centre - zoom * posed.centre)
        contour = place.of(contour)
        box = bounds(contour)
        lens = zoom / np.sqrt(zoom.prod())  # how the crop is squashed
        if take.scenery:
            canvas = self.backdrop(take.scenery, side, lens * np.sqrt(box.w * box.h) / 48)
        else:
            canvas = Canvas(np.full((side, side, 3), mean_colour(subject.image), np.uint8))

        # Distractors go behind a pasted target. On a whole picture they go on top, so they keep further off.
        on_top = take.style == "whole"
        crowded = self.chance(options.distractor * harshness * (0.4 if on_top and not take.still else 1))
        if crowded and not on_top:
            self._add_distractors(canvas, take, box, lens, (0.3, 1.1), twins)
        canvas.paint(self.rng, subject, place, take.style)
        if self._masks and subject.outline is not None:
            canvas.mark(place.of(subject.outline))
        if crowded and on_top:
            self._add_distractors(canvas, take, box, lens, (0.75, 1.2), twins)
        self._occlude(canvas, box, lens, harshness)
        if take.still and self.chance(options.warp * harshness):
            box = bounds(canvas.bend(self.rng, contour))
        return Shot(canvas, box, place)

    def _paste(self, canvas: Canvas, subject: Subject, pose: Array, context: float, lens: Array, centre: Array) -> None:
        zoom = lens * context / context_size(*subject.box.size)
        canvas.paint(self.rng, subject, Place(zoom[:, None] * pose, subject.box.centre, centre), "cutout")

    def _add_distractors(
        self, canvas: Canvas, take: Take, box: Box, lens: Array, distances: tuple[float, float], twins: bool
    ) -> None:
        rng = self.rng
        context = context_size(*(box.size / lens))
        for _ in range(rng.integers(1, 4)):
            distractor = self.neighbour(take) if twins and self.chance(self.options.neighbour) else None
            if not distractor and twins and take.subject.outline is not None and self.chance(self.options.twin):
                distractor = replace(take.subject, image=photometry.disguise(rng, take.subject.image))
            if distractor := distractor or self.corpus.distractor(rng, take.drawn.track):
                centre = box.centre + self._direction() * context_size(*box.size) * rng.uniform(*distances)
                self._paste(canvas, distractor, self._pose(1, 0.5), context * self.spread(0.15), lens, centre)

    def _occlude(self, canvas: Canvas, box: Box, lens: Array, harshness: float) -> None:
        rng = self.rng
        if self.chance(self.options.occluder * harshness) and (occluder := self.corpus.outlined_subject(rng)):
            centre = box.centre + self._direction() * box.size * rng.uniform(0.3, 0.7)
            context = context_size(*(box.size / lens)) * rng.uniform(0.45, 1.0)
            self._paste(canvas, occluder, self._pose(2, 0.5), context, lens, centre)
        if self.chance(self.options.bars * harshness):
            canvas.draw_bars(rng, self.corpus.any_subject(rng).image, box)

    def cover(self, canvas: Canvas, box: Box) -> None:
        canvas.cover(self.rng, self.corpus.any_subject(self.rng).image, box)

    def leave(self, shot: Shot, seen: float) -> Shot:
        """End the frame where only the share `seen` of the object is inside it. Under 0, it is that far outside."""
        canvas, box, _ = shot
        assert box
        axis = int(self.chance(0.3))
        beyond = bool(box.centre[axis] + self.rng.normal(0, 0.1 * canvas.side) > canvas.side / 2)
        corners = np.array([box[:2], box[:2] + box.size])
        edge = round(box.centre[axis] + (seen - 0.5) * box.size[axis] * (1 if beyond else -1))
        canvas.end_frame(axis, edge, beyond, np.clip(self.rng.normal(mean_colour(canvas.pixels), 12), 0, 255))
        corners[int(beyond), axis] = np.clip(edge, *corners[:, axis])
        return shot._replace(box=bounds(corners) if seen > _LEAST_SEEN else None)

    def photograph(self, first: Image, second: Image, first_harshness: float) -> tuple[Image, Image]:
        """Give both crops one camera, and each its own light and blur."""
        rng = self.rng
        options = self.options
        camera = photometry.random_colours(rng, options.colour, self.chance(options.grey))
        factor = np.exp(rng.uniform(0.2, 1.4)) if self.chance(options.low_resolution) else None
        crops = []
        for image, harshness in ((first, first_harshness), (second, 1)):
            image = photometry.recolour(image, camera @ photometry.random_colours(rng, options.colour * 0.45))
            if self.chance(options.shade * harshness):
                image = photometry.shade(rng, image)
            if self.chance(options.blur * harshness):
                image = photometry.motion_blur(rng, image)
            if factor or self.chance(options.low_resolution / 6):
                image = photometry.coarsen(rng, image, (factor or 2) * self.spread(0.2))
            crops.append(image)
        return crops[0], crops[1]


def _overlap(first: Box, second: Box) -> float:
    """The share of the smaller box that lies in the other."""
    areas = first.w * first.h, second.w * second.h
    ratio = float(iou(first, second))
    return ratio * sum(areas) / (1 + ratio) / min(areas)
