"""Stills in COCO's format, in a folder or in a zip archive."""

import math
import zipfile
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import Any

import msgspec
import numpy as np

from siamtrack.core.errors import InputError
from siamtrack.core.geometry import Array, iou
from siamtrack.datasets.objects import ImageLocation, LabelledObject, Scene


class _Image(msgspec.Struct):
    id: int | str
    file_name: str
    width: float = math.inf
    height: float = math.inf


class _Annotation(msgspec.Struct):
    image_id: int | str
    bbox: list[float | None] = []
    category_id: int | str = 0
    segmentation: Any = None
    iscrowd: int | bool = 0


class _Category(msgspec.Struct):
    id: int | str
    name: str


class _Instances(msgspec.Struct):
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Category] = []


def annotation_files(folder: Path) -> list[Path]:
    return sorted(folder.glob("annotations/instances_*.json"))


def read_coco(path: Path) -> list[Scene]:
    """Read an annotation file, or every `annotations/instances_<split>.json` of a folder or an archive."""
    if path.suffix.lower() == ".zip":
        scenes = _read_archive(path)
    else:
        files = annotation_files(path) if path.is_dir() else [path]
        scenes = [scene for file in files for scene in _read_file(file)]
    if not scenes:
        raise InputError(f"{path} has no annotations/instances_*.json with objects in it")
    return scenes


def _picture_folders(file: Any) -> list[Any]:
    """Where an annotation file's pictures may be: COCO's own place first, then those of labelling tools."""
    root = file.parent.parent
    split = file.stem.removeprefix("instances_")
    return [root / split, root / "images" / split, root / "images", file.parent, root]


def _read_file(file: Path) -> list[Scene]:
    folders = _picture_folders(file.absolute())

    def locate(name: str) -> ImageLocation | None:
        return next((ImageLocation(str(folder / name)) for folder in folders if (folder / name).is_file()), None)

    return _parse(file.read_bytes(), file, locate)


def _read_archive(path: Path) -> list[Scene]:
    try:
        archive = zipfile.ZipFile(path)
    except zipfile.BadZipFile:
        raise InputError(f"{path} is not a readable zip archive") from None
    with archive:
        members = set(archive.namelist())
        scenes = []
        for member in sorted(name for name in members if PurePosixPath(name).match("annotations/instances_*.json")):
            folders = _picture_folders(PurePosixPath(member))

            def locate(name: str, folders: list[PurePosixPath] = folders) -> ImageLocation | None:
                places = (str(folder / name) for folder in folders)
                return next((ImageLocation(str(path), place) for place in places if place in members), None)

            scenes += _parse(archive.read(member), f"{path}/{member}", locate)
        return scenes


def _parse(data: bytes, origin: object, locate: Callable[[str], ImageLocation | None]) -> list[Scene]:
    try:
        instances = msgspec.json.decode(data.decode("utf-8-sig"), type=_Instances, strict=False)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{origin} is not a COCO annotation file: {error}") from None
    images = {image.id: image for image in instances.images}
    categories = {category.id: category.name for category in instances.categories}
    objects = defaultdict(list)
    for annotation in instances.annotations:
        if annotation.image_id not in images:
            raise InputError(f"{origin} has an object in image {annotation.image_id!r}, which it does not list")
        if not annotation.iscrowd:
            objects[annotation.image_id].append(annotation)
    scenes = []
    for image_id, annotations in objects.items():
        image = images[image_id]
        picture = locate(image.file_name.replace("\\", "/"))
        if picture is None:
            raise InputError(f"{origin} lists the picture {image.file_name}, which is missing")
        scenes.append([_track(picture, image, each, categories.get(each.category_id, "")) for each in annotations])
    return scenes


def _track(picture: ImageLocation, image: _Image, annotation: _Annotation, category: str) -> LabelledObject:
    box = np.array(annotation.bbox if len(annotation.bbox) == 4 else [0] * 4, np.float32)
    outline = _outline(annotation.segmentation, box)
    outlines = [] if outline is None else [outline]
    return LabelledObject([picture], box[None], category, outlines, bounds=(image.width, image.height))


def _outline(segmentation: Any, box: Array) -> Array | None:
    """The object's longest polygon, if that alone spans its box."""
    if not isinstance(segmentation, list) or not segmentation or not isinstance(segmentation[0], list):
        return None
    values = max(segmentation, key=len)
    if len(values) < 6 or len(values) % 2:
        return None
    points = np.array(values, np.float32).reshape(-1, 2)
    return points if iou([*points.min(0), *np.ptp(points, axis=0)], box) > 0.8 else None
