"""Write an annotation where it was asked for, and replace nothing else unless it is ours and unchanged."""

import sys
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from siamtrack.core.errors import InputError
from siamtrack.core.files import Content, as_bytes, content_signature, is_special, replacing, write_file
from siamtrack.core.ledger import Ledger, ledger_of
from siamtrack.formats.annotation import Annotation
from siamtrack.formats.mot import class_file
from siamtrack.formats.registry import FORMATS
from siamtrack.formats.text import write_names
from siamtrack.media.footage import Footage

STANDARD_OUTPUT = Path("-")
WHOLE_FOLDER = ("",)
Progress = Callable[[int, int], None]  # is told how much is done of how much, and may raise to cancel


def is_archive(path: Path) -> bool:
    return path.suffix.lower() == ".zip"


def is_folder(path: Path, kind: str) -> bool:
    """Whether a result is written as a folder."""
    return not (FORMATS[kind].text or FORMATS[kind].save or is_archive(path))


def _source(footage: Footage) -> str:
    """A signature, a space and the name."""
    signature = "live" if footage.live else content_signature(footage.paths)
    return f"{signature} {footage.name.encode(errors='replace').decode()}"


def check_folder(folder: Path, territory: Iterable[str], footage: Footage) -> None:
    """Refuse a folder whose files would be lost, or whose labels and pictures would be of different footage."""
    if folder.is_file():
        raise InputError(f"{folder} is a file, but this output is a folder")
    ledger = Ledger(folder)
    ledger.check(ledger.files_in(territory))
    companions = [folder / "images", folder.parent] if folder.name == "images" else [folder / "images"]
    for other in (ledger, *map(Ledger, companions)):
        signature, _, name = other.source.partition(" ")
        if other.source and signature != _source(footage).partition(" ")[0]:
            raise InputError(
                f"{other.folder} holds files of other footage, {name}: "
                "choose a new folder, or join videos with 'siamtrack dataset'"
            )


@contextmanager
def open_folder(folder: Path, territory: Iterable[str], footage: Footage) -> Iterator[Ledger]:
    """The files that are added take the place of all earlier ones, if the block succeeds."""
    check_folder(folder, territory, footage)
    ledger = Ledger(folder)
    with ledger.updating(ledger.files_in(territory), _source(footage)):
        yield ledger


def has_class_file(path: Path, kind: str) -> bool:
    return kind == "mot" and not (is_archive(path) or path == STANDARD_OUTPUT or is_special(path) or path.is_dir())


def check_class_file(path: Path, classes: Iterable[str]) -> None:
    """Even where no names are written, an earlier list would be taken for this result's."""
    listing = class_file(path)
    if not (listing.is_file() and listing.read_bytes() == write_names(classes).encode()):
        ledger_of(listing).check([listing.name])


def _write_class_file(path: Path, classes: list[str]) -> None:
    listing = class_file(path)
    if listing.is_file() and listing.read_bytes() == write_names(classes).encode():
        return
    with ledger_of(listing).updating([listing.name]) as ledger:
        if classes:
            ledger.add(listing.name, write_names(classes))


def _write_archive(path: Path, files: Iterable[tuple[str, Content]]) -> None:
    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED, compresslevel=3) as archive:
        for name, content in files:
            with archive.open(name, "w") as member:
                member.writelines(as_bytes(content))


def _counted(
    files: Iterable[tuple[str, Content]], total: int, progress: Progress | None
) -> Iterator[tuple[str, Content]]:
    for done, file in enumerate(files):
        if progress:
            progress(min(done, total), total)
        yield file


def write_result(annotation: Annotation, path: Path, kind: str, progress: Progress | None = None) -> None:
    form = FORMATS[kind]
    if form.files and (is_archive(path) or not form.text):
        files = _counted(form.files(annotation), len(annotation.covered), progress)
        if is_archive(path):
            _write_archive(path, files)
        else:
            with open_folder(path, form.territory, annotation.footage) as ledger:
                for name, content in files:
                    ledger.add(name, content)
    elif form.save:
        with replacing(path) as scratch:
            form.save(annotation, scratch)
    elif form.text and path == STANDARD_OUTPUT:
        sys.stdout.writelines(form.text(annotation))
    elif form.text and has_class_file(path, kind):
        classes = list(annotation.classes) if annotation.labels else []
        check_class_file(path, classes)
        write_file(path, form.text(annotation))
        _write_class_file(path, classes)
    elif form.text:
        write_file(path, form.text(annotation))
