"""One YOLO or COCO data set from many videos' annotations. Videos can be added to it later."""

import hashlib
import json
import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import msgspec
import numpy as np

from siamtrack.annotation.dataset_manifest import (
    MANIFEST,
    DatasetVideo,
    Manifest,
    assign_splits,
    files_of,
    new_prefix,
    read_manifest,
)
from siamtrack.annotation.pictures import read_pictures
from siamtrack.annotation.results import Progress
from siamtrack.core.errors import InputError, listed
from siamtrack.core.files import check_writable, content_signature
from siamtrack.core.geometry import Array, Box
from siamtrack.core.ledger import Ledger
from siamtrack.formats import yolo
from siamtrack.formats.annotation import SURE, Annotation
from siamtrack.formats.coco import CocoImage, coco_object, coco_text
from siamtrack.formats.pictures import stem
from siamtrack.formats.rows import Row, State
from siamtrack.formats.targets import alphabetical

logger = logging.getLogger(__name__)
_YOLO_SHAPES = {"yolo": yolo.box_shape, "yolo-seg": yolo.outline_shape, "yolo-obb": yolo.rotated_shape}
DATASET_FORMATS = *_YOLO_SHAPES, "coco", "coco-seg"
_BOXES_ONLY = "yolo", "coco"
_SPLITS = "train", "val"


@dataclass(frozen=True)
class DatasetOptions:
    format: str | None = None  # by default the data set's own, or yolo for a new one
    step: int = 1  # every so many of the annotated frames
    classes: Sequence[str] = ()  # by default the data set's own, and then any new labels in alphabetical order
    validation: float = yolo.VALIDATION  # the share of the pictures to aim for
    least_score: float = SURE
    assume_absent: bool = False  # before a target's first row and after its last


@dataclass
class DatasetCounts:
    """Of the frames of the videos that were given, at the step."""

    pictures: int = 0
    doubtful: int = 0  # where a target is lost, or has a low score
    untracked: int = 0  # where a target is neither tracked nor out of sight
    maskless: int = 0

    def __str__(self) -> str:
        maskless = f", {self.maskless} without masks" if self.maskless else ""
        return (
            f"{self.pictures} pictures. Left out: {self.doubtful} doubtful frames, {self.untracked} untracked{maskless}"
        )


def _labels(annotation: Annotation) -> list[str]:
    return alphabetical(map(annotation.label, annotation.rows.ids))


def _class_list(known: list[str], given: Sequence[str], annotations: Iterable[Annotation]) -> list[str]:
    """A class keeps its number for good. Labels that differ only in letter case are one class."""
    if given:
        if list(given[: len(known)]) != known:
            raise InputError(f"the classes must start with those that the data set has: {','.join(known)}")
        return list(given)
    classes = {label.casefold(): label for label in known}
    for label in alphabetical(label for annotation in annotations for label in _labels(annotation)):
        if (spelled := classes.setdefault(label.casefold(), label)) != label and label not in known:
            logger.warning("the label %r is taken for the class %r", label, spelled)
    return list(dict.fromkeys([*known, *classes.values()]))


def _in_classes(annotation: Annotation, classes: list[str]) -> Annotation:
    spellings = {label.casefold(): label for label in classes}
    labels = {target: annotation.label(target) for target in annotation.rows.ids}
    for target, label in labels.items():
        if label not in classes:
            labels[target] = spellings.get(label.casefold(), label)
    return replace(annotation, labels=labels).with_classes(classes)


def _usable_frames(annotation: Annotation, options: DatasetOptions, masks: bool, counts: DatasetCounts) -> Array:
    """Those whose labels are all there and all sure."""
    table = annotation.rows.table
    frames = annotation.covered[:: options.step]
    boxed = ~annotation.rows.lost
    doubts = (table["state"] == State.LOST) | (boxed & (table["score"] < options.least_score))
    tracked = annotation.accounted_for(options.assume_absent)[:: options.step]
    sure = tracked & ~np.isin(frames, table["frame"][doubts])
    usable = sure & ~np.isin(frames, table["frame"][boxed & (table["rle"] == "")]) if masks else sure
    unmentioned = annotation.frame_count - len(annotation.covered)
    counts.untracked += len(frames[~tracked]) + unmentioned // options.step
    counts.doubtful += len(frames[tracked & ~sure])
    counts.maskless += len(frames[sure & ~usable])
    return frames[usable]


def _digest(annotation: Annotation, frames: Array) -> str:
    digest = hashlib.sha256(repr([sorted(annotation.labels.items()), frames.tolist()]).encode())
    for row in annotation.rows:
        digest.update(repr(row).encode())
    return digest.hexdigest()


class _CocoSplit:
    """One split's file: the pictures that stay, and then the new ones."""

    def __init__(self, ledger: Ledger, split: str, leaving: set[str]) -> None:
        self.name = f"annotations/instances_{split}.json"
        ledger.check([self.name])
        path = ledger.folder / self.name
        earlier = json.loads(path.read_bytes()) if path.exists() else {"images": [], "annotations": []}
        self.images = [
            CocoImage(each["id"], each["file_name"], (each["width"], each["height"]), each["frame_id"])
            for each in earlier["images"]
            if each["file_name"] not in leaving
        ]
        staying = {image.id for image in self.images}
        self.objects: list[tuple[int, str]] = []
        self._tracks: dict[tuple[str, int], int] = {}
        self._first_track = max((each["track_id"] for each in earlier["annotations"]), default=-1) + 1
        for each in earlier["annotations"]:
            del each["id"]
            if (image := each.pop("image_id")) in staying:
                self.objects.append((image, json.dumps(each, separators=(",", ":"))[1:-1]))

    def add(self, annotation: Annotation, video: DatasetVideo, frame: int, seen: list[tuple[Row, Box]]) -> None:
        image = CocoImage(self.images[-1].id + 1 if self.images else 1, video.pictures[-1], annotation.size, frame)
        self.images.append(image)
        for row, box in seen:
            track = self._tracks.setdefault((video.prefix, row.id), self._first_track + len(self._tracks))
            self.objects.append((image.id, coco_object(row, box, annotation.class_of(row.id), track)))


class _Writer:
    """Adds the pictures and labels of the videos that `changed`, in place of their earlier ones."""

    def __init__(self, ledger: Ledger, manifest: Manifest, changed: list[str]) -> None:
        self._ledger = ledger
        self._manifest = manifest
        leaving = {picture for key in changed for picture in manifest.videos[key].pictures}
        pictures = {picture for video in manifest.videos.values() for picture in video.pictures}
        self._stems = {stem(picture).casefold() for picture in pictures - leaving}
        self._shape = _YOLO_SHAPES.get(manifest.format)
        self._cocos = {} if self._shape else {split: _CocoSplit(ledger, split, leaving) for split in _SPLITS}

    def add(self, video: DatasetVideo, annotation: Annotation, frames: Array) -> Iterator[None]:
        """Yields after each picture."""
        if self._manifest.format in _BOXES_ONLY:
            annotation = annotation.without_masks()
        labelled = annotation.seen_by_frame(frames)
        video.pictures = []
        for frame, own_name, content in read_pictures(annotation.footage, frames.tolist()):
            name = video.prefix + own_name
            if stem(name).casefold() in self._stems:
                raise InputError(f"two videos would each have a picture {name}: rename {annotation.footage.name}")
            self._stems.add(stem(name).casefold())
            video.pictures.append(name)
            self._ledger.add(f"images/{video.split}/{name}", content)
            seen = next(rows for number, rows in labelled if number == frame)
            if self._shape:
                text = yolo.label_text(annotation, seen, self._shape)
                self._ledger.add(f"labels/{video.split}/{stem(name)}.txt", text)
            else:
                self._cocos[video.split].add(annotation, video, frame, seen)
            yield
        if missing := len(frames) - len(video.pictures):
            logger.warning("%d frames of %s cannot be read, and are left out", missing, annotation.footage.name)

    def finish(self) -> None:
        for split, coco in self._cocos.items():
            self._ledger.add(coco.name, coco_text(split, self._manifest.classes, coco.images, coco.objects))
        self._ledger.add(MANIFEST, msgspec.json.encode(self._manifest))


def _bring_up_to_date(video: DatasetVideo, annotation: Annotation, frames: Array, folder: Path) -> bool:
    """Note what a video now holds. Returns whether its files must be written."""
    earlier = video.digest
    video.digest = _digest(annotation, frames)
    video.labels = _labels(annotation)
    is_whole = all((folder / "images" / video.split / picture).exists() for picture in video.pictures)
    return video.digest != earlier or not is_whole


def _by_signature(annotations: Sequence[Annotation], kind: str) -> dict[str, Annotation]:
    signatures = [content_signature(annotation.footage.paths) for annotation in annotations]
    repeats = Counter(signatures)
    if twice := [each.footage.name for each, key in zip(annotations, signatures, strict=True) if repeats[key] > 1]:
        raise InputError(f"the same footage is given more than once ({listed(twice)}): join its annotations first")
    for annotation in annotations:
        if kind not in _BOXES_ONLY and not annotation.rows.has_masks:
            raise InputError(f"{annotation.footage.name} has no masks, which {kind} needs: track it with --masks")
    return dict(zip(signatures, annotations, strict=True))


def add_to_dataset(
    folder: Path, annotations: Sequence[Annotation], options: DatasetOptions, progress: Progress | None = None
) -> DatasetCounts:
    """A video that is in it already is brought up to date. The folder changes only if all goes well."""
    ledger = Ledger(folder)
    manifest = read_manifest(ledger, options.format)
    check_writable(folder / MANIFEST)
    kind = manifest.format
    videos = manifest.videos
    known = manifest.classes
    manifest.classes = _class_list(known, options.classes, annotations)
    given = {key: _in_classes(each, manifest.classes) for key, each in _by_signature(annotations, kind).items()}

    counts = DatasetCounts()
    frames = {key: _usable_frames(each, options, kind not in _BOXES_ONLY, counts) for key, each in given.items()}
    if not any(map(len, frames.values())):
        raise InputError(
            f"no frame has all its labels ({counts.doubtful} are doubtful, {counts.untracked} untracked): "
            "correct them, or see --min-score and --assume-absent"
        )
    changed = []
    for key, annotation in given.items():
        video = videos.setdefault(key, DatasetVideo(new_prefix(annotation, videos.values())))
        if _bring_up_to_date(video, annotation, frames[key], folder):
            changed.append(key)
    sizes = {key: len(frames.get(key, video.pictures)) for key, video in videos.items()}
    assign_splits(videos, sizes, options.validation)

    earlier = [name for key in changed for name in files_of(videos[key])]
    ledger.check(earlier)
    writer = _Writer(ledger, manifest, changed)
    with ledger.updating(earlier):
        # Its owner may have added to this file, which is in the way only if it must change.
        if kind in _YOLO_SHAPES and (manifest.classes != known or not (folder / yolo.SETTINGS).exists()):
            ledger.check([yolo.SETTINGS])
            ledger.add(yolo.SETTINGS, yolo.settings_text("images/train", "images/val", manifest.classes))
        total = sum(sizes[key] for key in changed)
        pictures = chain.from_iterable(writer.add(videos[key], given[key], frames[key]) for key in changed)
        for done, _ in enumerate(pictures, 1):
            if progress:
                progress(done, total)
        writer.finish()
    if not any(video.split == "val" and video.pictures for video in videos.values()):
        logger.warning("%s has no pictures to validate on: they must be of another video, so add one", folder)
    counts.pictures = sum(len(videos[key].pictures) for key in given)
    return counts
