"""The objects that training draws from, and their pictures."""

from collections import OrderedDict, defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from siamtrack.core.geometry import Array, Box, Image
from siamtrack.datasets.objects import ImageLocation, LabelledObject, PictureReader, Scene

CACHE_BYTES = 4_000_000_000  # decoded pictures kept by each process that reads data


class Subset(NamedTuple):
    """One data set's share of the corpus."""

    name: str
    scenes: list[Scene]
    weight: float
    frame_range: int

    def summary(self) -> str:
        tracks = [track for scene in self.scenes for track in scene]
        boxes = sum(len(track.boxes) for track in tracks)
        return f"{self.name}: {boxes} boxes of {len(tracks)} objects in {len(self.scenes)} scenes"


class Drawn(NamedTuple):
    """An object that was drawn by lot."""

    subset: Subset
    scene: Scene
    track: LabelledObject


@dataclass(frozen=True)
class Subject:
    """An object in one decoded picture."""

    image: Image
    box: Box
    outline: Array | None = None
    drawn: Array | None = None  # the box that a user drew, as (2, 2) corners in units of `box` from its centre
    location: ImageLocation | None = None  # of the picture, if it is as it was read


def outlined_views(track: LabelledObject) -> list[int]:
    return [index for index, outline in enumerate(track.outlines) if outline is not None]


class Corpus:
    """Draws a subset by weight, then a scene and one of its tracks uniformly."""

    def __init__(self, subsets: list[Subset], cache_bytes: int = CACHE_BYTES) -> None:
        self.subsets = subsets
        self._bounds = np.cumsum([subset.weight for subset in subsets])
        self._kinds: dict[str, list[LabelledObject]] = defaultdict(list)
        self._outlined: list[LabelledObject] = []
        for track in (track for subset in subsets for scene in subset.scenes for track in scene):
            self._kinds[track.category].append(track)
            if outlined_views(track):
                self._outlined.append(track)
        self._cache: OrderedDict[ImageLocation, Image] = OrderedDict()
        self._room = cache_bytes
        self._reader = PictureReader()

    def draw(self, rng: np.random.Generator) -> Drawn:
        subset = self.subsets[int(np.searchsorted(self._bounds, rng.random() * self._bounds[-1]))]
        scene = subset.scenes[rng.integers(len(subset.scenes))]
        return Drawn(subset, scene, scene[rng.integers(len(scene))])

    def any_subject(self, rng: np.random.Generator) -> Subject:
        return self.any_view(rng, self.draw(rng).track)

    def outlined_subject(self, rng: np.random.Generator) -> Subject | None:
        return self.any_view(rng, self._outlined[rng.integers(len(self._outlined))]) if self._outlined else None

    def distractor(self, rng: np.random.Generator, track: LabelledObject) -> Subject | None:
        """Another object, of the same category where one is quickly found."""
        kind = self._kinds[track.category]
        other = kind[rng.integers(len(kind))]
        if other.pictures[0] == track.pictures[0]:
            other = self.draw(rng).track
        return None if other.pictures[0] == track.pictures[0] else self.any_view(rng, other)

    def subject(self, track: LabelledObject, index: int) -> Subject:
        location = track.pictures[index]
        image = self._image(location)
        outline = track.outlines[index] if track.outlines else None
        return Subject(image, track.box(index, image), outline, location=location)

    def any_view(self, rng: np.random.Generator, track: LabelledObject) -> Subject:
        """One with an outline, if there are any."""
        views = outlined_views(track) or range(len(track.boxes))
        return self.subject(track, views[rng.integers(len(views))])

    def _image(self, picture: ImageLocation) -> Image:
        if picture in self._cache:
            self._cache.move_to_end(picture)
            return self._cache[picture]
        image = self._cache[picture] = self._reader.read(picture)
        self._room -= image.nbytes
        while self._room < 0:
            self._room += self._cache.popitem(last=False)[1].nbytes
        return image
