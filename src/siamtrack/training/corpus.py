"""The objects that training draws from, and their pictures."""

import os
import zipfile
from collections import OrderedDict, defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from siamtrack.core.geometry import Array, Box, Image
from siamtrack.datasets.objects import ImageLocation, LabelledObject, Scene
from siamtrack.media.stills import decode_image

CACHE_BYTES = 2_500_000_000  # decoded pictures kept by each process that reads data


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


@dataclass(frozen=True)
class Subject:
    """An object in one decoded picture."""

    image: Image
    box: Box
    outline: Array | None = None
    drawn: Array | None = None  # the box that a user drew, as (2, 2) corners in units of `box` from its centre


class Corpus:
    """Draws a subset by weight, then a scene and one of its tracks uniformly."""

    def __init__(self, subsets: list[Subset], cache_bytes: int = CACHE_BYTES) -> None:
        self.subsets = subsets
        self._bounds = np.cumsum([subset.weight for subset in subsets])
        self._kinds: dict[str, list[LabelledObject]] = defaultdict(list)
        self._outlined: list[LabelledObject] = []
        for track in (track for subset in subsets for scene in subset.scenes for track in scene):
            self._kinds[track.category].append(track)
            if track.outline is not None:
                self._outlined.append(track)
        self._cache: OrderedDict[ImageLocation, Image] = OrderedDict()
        self._room = cache_bytes
        self._archives: dict[tuple[int, str], zipfile.ZipFile] = {}

    def draw(self, rng: np.random.Generator) -> tuple[Subset, LabelledObject]:
        subset = self.subsets[int(np.searchsorted(self._bounds, rng.random() * self._bounds[-1]))]
        scene = subset.scenes[rng.integers(len(subset.scenes))]
        return subset, scene[rng.integers(len(scene))]

    def any_subject(self, rng: np.random.Generator) -> Subject:
        return self._random_view(rng, self.draw(rng)[1])

    def outlined_subject(self, rng: np.random.Generator) -> Subject | None:
        return self._random_view(rng, self._outlined[rng.integers(len(self._outlined))]) if self._outlined else None

    def distractor(self, rng: np.random.Generator, track: LabelledObject) -> Subject | None:
        """Another object, of the same category where one is quickly found."""
        kind = self._kinds[track.category]
        other = kind[rng.integers(len(kind))]
        if other.pictures[0] == track.pictures[0]:
            other = self.draw(rng)[1]
        return None if other.pictures[0] == track.pictures[0] else self._random_view(rng, other)

    def subject(self, track: LabelledObject, index: int) -> Subject:
        image = self._image(track.pictures[index])
        box = track.boxes[index] * (np.tile(image.shape[1::-1], 2) if track.relative else 1)
        return Subject(image, Box(*box.tolist()), track.outline)

    def _random_view(self, rng: np.random.Generator, track: LabelledObject) -> Subject:
        return self.subject(track, int(rng.integers(len(track.boxes))))

    def _image(self, picture: ImageLocation) -> Image:
        if picture in self._cache:
            self._cache.move_to_end(picture)
            return self._cache[picture]
        image = self._cache[picture] = decode_image(self._read(picture), picture)
        self._room -= image.nbytes
        while self._room < 0:
            self._room += self._cache.popitem(last=False)[1].nbytes
        return image

    def _read(self, picture: ImageLocation) -> bytes:
        if picture.member is None:
            return Path(picture.file).read_bytes()
        key = os.getpid(), picture.file  # forked workers must not share a position in the file
        if key not in self._archives:
            self._archives[key] = zipfile.ZipFile(picture.file)
        return self._archives[key].read(picture.member)
