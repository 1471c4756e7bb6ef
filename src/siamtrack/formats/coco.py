"""COCO's JSON for detection and instance segmentation."""

import codecs
import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from siamtrack.core.errors import InputError
from siamtrack.core.geometry import Box
from siamtrack.core.masks import Mask
from siamtrack.formats.annotation import Annotation
from siamtrack.formats.collecting import NO_ID, Collector, Entry, state_by_score
from siamtrack.formats.pictures import find_frames, picture_name, scale_to_shown, scaled
from siamtrack.formats.polygons import filled, resized
from siamtrack.formats.rle import decode_mask, encode_mask, mask_from_runs, split_rle
from siamtrack.formats.rows import Row
from siamtrack.formats.text import number, written_score
from siamtrack.media.footage import Footage


class CocoImage(NamedTuple):
    id: int
    name: str
    size: tuple[int, int]
    frame: int


def coco_object(row: Row, box: Box, category: int, track: int) -> str:
    """An annotation's members, but for its own id and its image's. CVAT looks for the track among the attributes."""
    if mask := row.mask:
        (width, height), counts = split_rle(row.rle)
        shape = f'"area":{mask.area},"segmentation":{{"size":[{height},{width}],"counts":{json.dumps(counts)}}}'
    else:
        shape = f'"area":{number(box.w * box.h)},"segmentation":[]'
    return (
        f'"category_id":{category + 1},"bbox":[{",".join(map(number, box))}],{shape},"iscrowd":0,"track_id":{track},'
        f'"score":{number(written_score(row))},"attributes":{{"track_id":{track},"keyframe":true}}'
    )


def _listed(items: Iterable[str]) -> Iterator[str]:
    for place, item in enumerate(items):
        yield f",\n{item}" if place else f"\n{item}"


def coco_text(
    description: str, classes: Iterable[str], images: Iterable[CocoImage], objects: Iterable[tuple[int, str]]
) -> Iterator[str]:
    """`objects` are each an image's id and what `coco_object` gives."""
    categories = [{"id": place, "name": name, "supercategory": ""} for place, name in enumerate(classes, 1)]
    yield f'{{"info":{json.dumps({"description": description})},"licenses":[],"categories":{json.dumps(categories)},'
    yield '"images":['
    yield from _listed(
        f'{{"id":{each.id},"file_name":{json.dumps(each.name)},"width":{each.size[0]},"height":{each.size[1]},'
        f'"frame_id":{each.frame}}}'
        for each in images
    )
    yield '],"annotations":['
    yield from _listed(f'{{"id":{place},"image_id":{image},{text}}}' for place, (image, text) in enumerate(objects, 1))
    yield "]}\n"


def write_coco(annotation: Annotation) -> Iterator[str]:
    footage = annotation.footage
    images = (
        CocoImage(frame + 1, picture_name(footage, frame), annotation.size, frame)
        for frame in annotation.labelled_frames.tolist()
    )
    objects = (
        (row.frame + 1, coco_object(row, box, annotation.class_of(row.id), row.id))
        for row in annotation.rows
        if (box := annotation.visible(row))
    )
    return coco_text(footage.name, annotation.classes, images, objects)


class _Image(msgspec.Struct, gc=False):
    id: int | str
    file_name: str
    width: int = 0
    height: int = 0


class _Category(msgspec.Struct):
    id: int | str
    name: str


class _Runs(msgspec.Struct):
    size: tuple[int, int]
    counts: str | list[int]


class _Object(msgspec.Struct):
    image_id: int | str
    category_id: int | str
    bbox: list[float] | None = None
    segmentation: list[list[float]] | _Runs | None = None
    score: float = 1.0
    track_id: int | None = None
    instance_id: int | None = None
    attributes: dict[str, Any] | None = None

    @property
    def track(self) -> int:
        ids = (self.attributes or {}).get("track_id"), self.track_id, self.instance_id
        return next((int(each) for each in ids if each is not None), NO_ID)


class _File(msgspec.Struct):
    images: list[_Image]
    categories: list[_Category]
    annotations: list[msgspec.Raw]  # each is decoded when its turn comes


def _mask(shape: Sequence[list[float]] | _Runs, factors: tuple[float, float], footage: Footage) -> Mask | None:
    if not isinstance(shape, _Runs):
        polygons = [np.reshape(points, (-1, 2)) * factors for points in shape if points]
        return filled(polygons, footage.size) if polygons else None
    height, width = shape.size
    scale_to_shown((width, height), footage, "its mask")
    if isinstance(shape.counts, str):
        mask = decode_mask(f"{height}x{width}:{shape.counts}")
    else:
        mask = mask_from_runs(np.array(shape.counts), (width, height))
    return mask and resized(mask, footage.size)


def _collect(path: Path, footage: Footage, collector: Collector) -> set[int]:
    """Returns the frames that the file has pictures of."""
    try:
        file = msgspec.json.decode(path.read_bytes().removeprefix(codecs.BOM_UTF8), type=_File, strict=False)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not COCO's JSON, with images, categories and annotations: {error}") from None
    frames = find_frames((image.file_name for image in file.images), footage, path)
    images = {image.id: image for image in file.images}
    names = {category.id: category.name for category in file.categories}
    sizes = {(image.width, image.height) for image in file.images if image.file_name in frames} - {(0, 0)}
    factors = {size: scale_to_shown(size, footage, path) for size in sizes}
    decoder = msgspec.json.Decoder(_Object, strict=False)
    for place, text in enumerate(file.annotations, 1):
        try:
            each = decoder.decode(text)
            if each.image_id not in images or each.category_id not in names:
                raise ValueError("its image or its category is not in the file")
            image = images[each.image_id]
            if image.file_name not in frames:
                continue
            scale = factors.get((image.width, image.height), (1.0, 1.0))
            mask = _mask(each.segmentation, scale, footage) if each.segmentation else None
            box = scaled(each.bbox, scale) if each.bbox else mask and mask.box
            if not box:
                raise ValueError("it has neither a box nor a mask")
            state = state_by_score(each.score)
            frame = frames[image.file_name]
            entry = Entry(place, frame, each.track, box, names[each.category_id], each.score, state, encode_mask(mask))
        except (ValueError, TypeError, OverflowError) as error:
            raise InputError(f"{path}, annotation {place}: {error}") from None
        collector.add(entry)
    return set(frames.values())


def read_coco(path: Path, footage: Footage) -> Annotation:
    collector = Collector(path, footage, "annotation")
    frames = _collect(path, footage, collector)
    return collector.finish(empty_frames=frames)
