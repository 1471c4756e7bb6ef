"""Make training pairs: a template crop and a search crop of one object.

A plain crop around an object in a still is mostly padding and the same pixels twice, which makes the task trivial.
So stills get new surroundings, distractors, occluders and warps.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from siamtrack.core.geometry import Array, Box, Image, linear_map, mean_colour
from siamtrack.core.spec import NetworkSpec
from siamtrack.datasets.objects import LabelledObject
from siamtrack.training import photometry
from siamtrack.training.corpus import Corpus, Subject
from siamtrack.training.painting import Style, backdrop, bend, cover, draw_bars, paint
from siamtrack.training.recipe import Augmentation

NO_OBJECT = 0.0, 0.0, 0.5, 0.5  # a box smaller than any real one


class Pair(NamedTuple):
    """One pair as arrays, or a batch of them as tensors."""

    template: Any  # (side, side, 3) uint8
    size: Any  # the target's width and height in the template
    search: Any  # (side, side, 3) uint8
    box: Any  # centre x, centre y, width, height, from the search crop's centre
    present: Any  # if false, `box` is that of some other object, or `NO_OBJECT`


class PairMaker:
    """Makes pairs that depend only on the corpus and the random generator."""

    def __init__(self, corpus: Corpus, spec: NetworkSpec, options: Augmentation, rng: np.random.Generator) -> None:
        self.corpus = corpus
        self.options = options
        self.rng = rng
        self.template_side = spec.template_size
        self.search_side = spec.search_size

    def make(self) -> Pair:
        rng = self.rng
        options = self.options
        subset, track = self.corpus.draw(rng)
        still = len(track.boxes) == 1
        first = int(rng.integers(len(track.boxes)))
        second = rng.integers(max(0, first - subset.frame_range), min(len(track.boxes), first + subset.frame_range + 1))
        before = self.corpus.subject(track, first)
        after = self.corpus.subject(track, int(second))
        style: Style = "whole"
        if still and self._chance(options.part):
            before = after = self._part(before)
        elif still and self._chance(options.paste):
            style = "cutout"
        if still and self._chance(options.margin):
            before = after = replace(before, drawn=np.array([[-0.5], [0.5]]) * np.exp(rng.normal(0, 0.22, (2, 2))))
        impostor = self.corpus.distractor(rng, track) if self._chance(options.negative) else None
        empty = self._chance(options.empty)

        scenery = None
        if still and (style != "whole" or self._chance(options.fill)):
            scenery = self.corpus.any_subject(rng)
        pose = self._pose(0.7, options.mirror)
        template, size = self._template(before, pose, style, scenery)
        if scenery and self._chance(0.5):
            scenery = self.corpus.any_subject(rng)
        if empty:
            search = self._without(after, pose, style, scenery)
            box = np.array(NO_OBJECT)
        elif impostor is None:
            change = self._pose(1.0 if still else 0.5, options.mirror * (0.3 if still else 0.1))
            search, box = self._search(after, track, change @ pose, style, scenery)
        else:
            search, box = self._search(impostor, track, pose, style, scenery, twin=False)
        template, search = self._photograph(template, search)
        return Pair(template, size.astype(np.float32), search, box.astype(np.float32), impostor is None and not empty)

    def _chance(self, share: float) -> bool:
        return share > 0 and self.rng.random() < share

    def _spread(self, deviation: float) -> float:
        """A log-normal factor without the far tails."""
        return float(np.exp(deviation * min(2.5, max(-2.5, self.rng.normal()))))

    def _pose(self, strength: float, mirror: float) -> Array:
        tumble = 5 if self._chance(0.08) else 1
        angle = self.rng.normal(0, self.options.rotation * strength * tumble)
        return linear_map(angle, self._spread(self.options.stretch * strength), self._chance(mirror))

    def _part(self, subject: Subject) -> Subject:
        """A piece of an object, since users also track faces, wheels and hands."""
        size = subject.box.size * self.rng.uniform(0.35, 0.7, 2)
        centre = subject.box.centre + self.rng.uniform(-0.5, 0.5, 2) * (subject.box.size - size)
        return Subject(subject.image, Box.around(centre, size))

    def _canvas(self, subject: Subject, scenery: Subject | None, side: int) -> Image:
        if scenery is None:
            return np.tile(np.array(mean_colour(subject.image), np.uint8), (side, side, 1))
        centre = self.rng.uniform(0.2, 0.8, 2) * scenery.image.shape[1::-1]
        return backdrop(scenery.image, self._pose(1, 0.5) * self._spread(0.25), centre, side)

    def _direction(self) -> Array:
        return linear_map(self.rng.uniform(0, 360))[0]

    def _template(self, subject: Subject, pose: Array, style: Style, scenery: Subject | None) -> tuple[Image, Array]:
        rng = self.rng
        side = self.template_side
        canvas = self._canvas(subject, scenery, side)
        centre = side / 2 + rng.uniform(-0.02, 0.02, 2) * side
        if style != "whole" and self._chance(self.options.distractor / 3):
            neighbour = self.corpus.any_subject(rng)
            place = centre + self._direction() * side * rng.uniform(0.3, 0.5)
            paint(rng, canvas, neighbour, self._pose(1, 0.5), side, place, style)
        contour = paint(rng, canvas, subject, pose, side * self._spread(0.03), centre, style)
        return canvas, np.ptp(contour, axis=0) * np.exp(rng.normal(0, 0.03, 2))

    def _search(
        self,
        subject: Subject,
        track: LabelledObject,
        pose: Array,
        style: Style,
        scenery: Subject | None,
        twin: bool = True,
    ) -> tuple[Image, Array]:
        rng = self.rng
        options = self.options
        side = self.search_side
        canvas = self._canvas(subject, scenery, side)
        context = self.template_side * self._spread(options.scale)
        offset = rng.normal(0, 0.2, 2) if self._chance(options.centred) else rng.uniform(-1, 1, 2)
        centre = side / 2 + offset * options.shift * side
        still = len(track.boxes) == 1

        if style == "whole":
            contour = paint(rng, canvas, subject, pose, context, centre, style)
        if self._chance(options.distractor * (1 if still else 0.4)):
            for _ in range(rng.integers(1, 4)):
                # Distractors go behind a pasted target. On a whole picture they go on top, so they keep further off.
                distance = context * (rng.uniform(0.75, 1.2) if style == "whole" else rng.uniform(0.3, 1.1))
                if twin and subject.outline is not None and self._chance(options.twin):
                    distractor: Subject | None = replace(subject, image=photometry.disguise(rng, subject.image))
                else:
                    distractor = self.corpus.distractor(rng, track)
                if distractor:
                    place = centre + self._direction() * distance
                    paint(rng, canvas, distractor, self._pose(1, 0.5), context * self._spread(0.15), place, "cutout")
        if style != "whole":
            contour = paint(rng, canvas, subject, pose, context, centre, style)

        if self._chance(options.occluder) and (occluder := self.corpus.outlined_subject(rng)):
            place = centre + self._direction() * np.ptp(contour, axis=0) * rng.uniform(0.3, 0.7)
            paint(rng, canvas, occluder, self._pose(2, 0.5), context * rng.uniform(0.45, 1.0), place, "cutout")
        if self._chance(options.bars):
            draw_bars(rng, canvas, self.corpus.any_subject(rng).image, centre, np.ptp(contour, axis=0))
        if still and self._chance(options.warp):
            canvas, contour = bend(rng, canvas, contour)
        low = contour.min(0)
        high = contour.max(0)
        return canvas, np.concatenate([(low + high - side) / 2, np.maximum(high - low, 1)])

    def _without(self, subject: Subject, pose: Array, style: Style, scenery: Subject | None) -> Image:
        """A search crop that does not show the target: it has left, it is hidden, or the scene has changed."""
        rng = self.rng
        side = self.search_side
        context = self.template_side
        if self._chance(0.5):
            other = self.corpus.any_subject(rng)
            zoom = np.exp(rng.uniform(-0.7, 1.4))
            return backdrop(other.image, self._pose(1, 0.5) * zoom, rng.random(2) * other.image.shape[1::-1], side)
        canvas = self._canvas(subject, scenery, side)
        centre = side / 2 + rng.normal(0, 0.1, 2) * side
        if style == "whole":
            contour = paint(rng, canvas, subject, pose, context, centre, style)
            cover(rng, canvas, self.corpus.any_subject(rng).image, contour)
        return canvas

    def _photograph(self, template: Image, search: Image) -> tuple[Image, Image]:
        """Give both crops one camera, and each its own light and blur."""
        rng = self.rng
        options = self.options
        camera = photometry.random_colours(rng, options.colour, self._chance(options.grey))
        factor = np.exp(rng.uniform(0.2, 1.4)) if self._chance(options.low_resolution) else None
        crops = []
        for image, harshness in ((template, 1 / 3), (search, 1)):
            image = photometry.recolour(image, camera @ photometry.random_colours(rng, options.colour * 0.45))
            if self._chance(options.shade * harshness):
                image = photometry.shade(rng, image)
            if self._chance(options.blur * harshness):
                image = photometry.motion_blur(rng, image)
            if factor or self._chance(options.low_resolution / 6):
                image = photometry.coarsen(rng, image, (factor or 2) * self._spread(0.2))
            crops.append(image)
        return crops[0], crops[1]
