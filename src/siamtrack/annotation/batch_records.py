"""What a batch remembers of its results, in a hidden folder beside them."""

import os
import re
from pathlib import Path

import msgspec

from siamtrack.core.errors import InputError
from siamtrack.core.files import write_file
from siamtrack.formats.targets import alphabetical
from siamtrack.formats.text import read_names, write_names

VERSION = 2
_FOLDER = ".siamtrack"
_SUFFIX = ".stamp"


class Record(msgspec.Struct):
    """One of version 1 says only that a batch wrote the result."""

    version: int
    video: str = ""  # its path from the results' folder
    content: str = ""  # the video's signature
    request: str = ""  # a digest of its rows in the list, and of the options
    model: str = ""  # its fingerprint
    written: str = ""  # the result's digest, if it is known


def _path(result: Path) -> Path:
    return result.parent / _FOLDER / f"{result.name}{_SUFFIX}"


def read_record(result: Path) -> Record | None:
    if not (path := _path(result)).exists():
        return None
    data = path.read_bytes()
    if re.fullmatch(rb"(1 [0-9a-f]{64})?", data):
        return Record(1)
    try:
        record = msgspec.json.decode(data, type=Record)
    except msgspec.DecodeError as error:
        raise InputError(f"{path} is damaged, or needs a later siamtrack: {error}") from None
    if record.version != VERSION:
        raise InputError(f"{path} has version {record.version}, which needs a later siamtrack")
    return record


def write_record(result: Path, record: Record) -> None:
    write_file(_path(result), msgspec.json.encode(record))


def path_from(folder: Path, video: Path) -> str:
    """Relative if it can be, so that videos and results can be moved together."""
    same_drive = video.drive == folder.resolve().drive
    return Path(os.path.relpath(video, folder.resolve()) if same_drive else video).as_posix()


def batch_results(folder: Path) -> list[tuple[Path, Path]]:
    """Each video and its finished result, if a batch wrote into this folder."""
    pairs = []
    for stamp in sorted((folder / _FOLDER).glob(f"*{_SUFFIX}")):
        result = folder / stamp.stem
        if result.exists() and (record := read_record(result)):
            if not record.video:
                raise InputError(f"{result} does not say which video it is of: run its batch again, which keeps it")
            pairs.append(((folder / record.video).resolve(), result))
    return pairs


def folder_classes(folder: Path, labels: set[str]) -> list[str]:
    """A class has one number in all results of a folder, whichever list they came from."""
    path = folder / _FOLDER / "classes.txt"
    known = read_names(path) if path.exists() else []
    classes = known + alphabetical(labels - set(known))
    if classes != known:
        write_file(path, write_names(classes))
    return classes
