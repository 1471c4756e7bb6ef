"""What a data set remembers of its videos, and which of them are for validation."""

import logging
from collections.abc import Iterable, Iterator

import msgspec

from siamtrack.core.errors import InputError
from siamtrack.core.ledger import Ledger
from siamtrack.formats import yolo
from siamtrack.formats.annotation import Annotation
from siamtrack.formats.pictures import name_prefixes, stem

logger = logging.getLogger(__name__)
VERSION = 1
MANIFEST = ".siamtrack-dataset.json"
_TERRITORY = "images", "labels", "annotations", yolo.SETTINGS


class DatasetVideo(msgspec.Struct):
    prefix: str  # of its pictures' names
    labels: list[str] = []
    split: str = ""
    pictures: list[str] = []
    digest: str = ""  # of the rows that were written


class Manifest(msgspec.Struct):
    version: int
    format: str
    classes: list[str] = []
    videos: dict[str, DatasetVideo] = {}  # by their content's signature


def read_manifest(ledger: Ledger, kind: str | None) -> Manifest:
    path = ledger.folder / MANIFEST
    if ledger.folder.is_file():
        raise InputError(f"{ledger.folder} is a file, but a data set is a folder")
    if not path.exists():
        if others := ledger.files_in(_TERRITORY):
            raise InputError(f"{ledger.folder / others[0]} is in the way: choose a new folder for the data set")
        return Manifest(VERSION, kind or "yolo")
    try:
        manifest = msgspec.json.decode(path.read_bytes(), type=Manifest)
    except msgspec.DecodeError as error:
        raise InputError(f"{path} is damaged, or needs a later siamtrack: {error}") from None
    if manifest.version != VERSION:
        raise InputError(f"{path} has version {manifest.version}, which needs a later siamtrack")
    if kind not in (None, manifest.format):
        raise InputError(f"{ledger.folder} is a data set of the format {manifest.format}, not {kind}")
    return manifest


def new_prefix(annotation: Annotation, videos: Iterable[DatasetVideo]) -> str:
    plain, unique = name_prefixes(annotation.footage)
    return unique if any(video.prefix.casefold() == plain.casefold() for video in videos) else plain


def assign_splits(videos: dict[str, DatasetVideo], sizes: dict[str, int], share: float) -> None:
    """A video never changes sides. A new one goes to validation if that brings it nearer to its share."""
    new = sorted((key for key in videos if sizes[key] and not videos[key].split), key=lambda key: (-sizes[key], key))
    for key in new:
        videos[key].split = "train"
    wanted = share * sum(sizes.values())

    def size_of(split: str) -> int:
        return sum(sizes[key] for key, video in videos.items() if video.split == split)

    def can_be_spared(key: str) -> bool:
        """Whether each of its labels is trained on without it."""
        others = (video for other, video in videos.items() if other != key and sizes[other] and video.split == "train")
        return set(videos[key].labels) <= {label for video in others for label in video.labels}

    for key in new:
        if size_of("val") + sizes[key] / 2 < wanted and can_be_spared(key):
            videos[key].split = "val"
    if share and new and not size_of("val"):
        key = min(new, key=lambda key: (not can_be_spared(key), sizes[key]))
        if size_of("train") > sizes[key]:
            if not can_be_spared(key):
                logger.warning("%s* are for validation, but have labels that no other video has", videos[key].prefix)
            videos[key].split = "val"


def files_of(video: DatasetVideo) -> Iterator[str]:
    for picture in video.pictures:
        yield f"images/{video.split}/{picture}"
        yield f"labels/{video.split}/{stem(picture)}.txt"
