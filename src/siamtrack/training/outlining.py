"""Outline the objects in a data set's boxes with the segmenter, so that they can be cut out, and can teach masks."""

import math
import tempfile
from collections import defaultdict
from concurrent.futures import Executor
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from siamtrack.core.geometry import Array, Box, iou
from siamtrack.core.pool import as_finished
from siamtrack.datasets.objects import ImageLocation, PictureReader, Scene, outline_of
from siamtrack.imaging.picture import ArrayPicture, Picture
from siamtrack.segmenter.model import Crop, Segmenter
from siamtrack.segmenter.outliner import BOX_SLACK
from siamtrack.training.outlines import Outlines, open_outlines
from siamtrack.training.recipe import Recipe
from siamtrack.training.sources import load_subsets
from siamtrack.zoo.portable import PortableModel

_MOST_PICTURES = 24  # of a video. More would look much like these
_LEAST_QUALITY = 0.6
_LEAST_OVERLAP = 0.6  # of a box with its outline's bounds
_SHARED_CONTEXT = 4.0  # of a crop, where there are several boxes
_LEAST_SHARE = 0.06  # of a crop's side, for an object to be outlined in a crop that was made for another


class OutlineCounts(NamedTuple):
    outlined: int  # boxes
    objects: int  # that were tried in this run


@lru_cache(1)
def _worker(model: PortableModel) -> tuple[Segmenter, PictureReader]:
    """What takes longer to open than a picture takes to outline."""
    segmenter = model.find().segmenter(1, model.device)
    assert segmenter
    return segmenter, PictureReader()


def _shows(crop: Crop, box: Box) -> bool:
    window = crop.window
    inside = (np.abs(box.centre - window.centre) <= (window.size - 0.9 * box.size) / 2).all()
    return bool(inside and (box.size / window.size).prod() > _LEAST_SHARE**2)


def outline_boxes(segmenter: Segmenter, picture: Picture, boxes: list[Box]) -> list[Array | None]:
    """An outline for each box, where the segmenter is sure of one. Encoding is what costs, so boxes share crops."""
    crops: list[Crop] = []
    outlines: list[Array | None] = [None] * len(boxes)
    for number, box in sorted(enumerate(boxes), key=lambda each: -each[1].size.prod()):
        crop = next((each for each in reversed(crops) if _shows(each, box)), None)
        if crop is None:
            context = _SHARED_CONTEXT if len(boxes) > 1 else segmenter.settings.context
            crop = segmenter.encode(picture, segmenter.window(box, context, picture.size))
            crops.append(crop)
        segment = segmenter.prompt(crop, box).segments[0].within(box, BOX_SLACK)
        if segment.quality > _LEAST_QUALITY and segment.box and iou(segment.box, box) > _LEAST_OVERLAP:
            outlines[number] = outline_of(segment.mask(picture.size))
    return outlines


def _outline_scene(scene: Scene, model: PortableModel) -> list[Outlines]:
    """A worker's job."""
    segmenter, reader = _worker(model)
    shown: dict[ImageLocation, list[tuple[int, int]]] = defaultdict(list)
    for number, track in enumerate(scene):
        for index, location in enumerate(track.pictures):
            shown[location].append((number, index))
    outlines: list[list[Array | None]] = [[None] * len(track.boxes) for track in scene]
    for location in list(shown)[:: math.ceil(len(shown) / _MOST_PICTURES)]:
        image = reader.read(location)
        boxes = [scene[number].box(index, image) for number, index in shown[location]]
        found = outline_boxes(segmenter, ArrayPicture(image), boxes)
        for (number, index), outline in zip(shown[location], found, strict=True):
            outlines[number][index] = outline
    return list(outlines)


def outline_data(recipe: Recipe, folder: Path, model: PortableModel, pool: Executor | None = None) -> OutlineCounts:
    """Outline what a recipe would train on. What has been done is skipped, and a part is as good as any other."""
    with tempfile.TemporaryDirectory(prefix=".frames-", dir=folder) as frames:  # where a cluster's workers see them
        scenes = [scene for subset in load_subsets(recipe, folder, Path(frames)) for scene in subset.scenes]
        scenes = [bare for scene in scenes if (bare := [track for track in scene if not track.outlines])]
        order = np.random.default_rng(0).permutation(len(scenes)).tolist()
        outlined = 0
        with open_outlines(folder) as store:
            for number, outlines in as_finished(pool, _outline_scene, {each: (scenes[each], model) for each in order}):
                store.put(scenes[number], outlines)
                outlined += len([each for own in outlines for each in own if each is not None])
    return OutlineCounts(outlined, sum(map(len, scenes)))
