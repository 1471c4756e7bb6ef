"""Every format by name, with its reader and its writers, and how a file's format is told."""

import codecs
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from siamtrack.core.errors import InputError, listed
from siamtrack.core.files import Content
from siamtrack.formats import coco, cvat, davis, mot, project, tabular, yolo
from siamtrack.formats.annotation import Annotation
from siamtrack.formats.tables import BOX, first_lines, header_of, lacking, starts_with_numbers
from siamtrack.media.footage import Footage

LARGEST_ARCHIVE = 8 * 2**30  # bytes of annotations, unpacked


@dataclass(frozen=True)
class Format:
    suffix: str  # the usual one
    read: Callable[[Path, Footage], Annotation]
    text: Callable[[Annotation], Iterable[str]] | None = None  # writes it as one text
    files: Callable[[Annotation], Iterable[tuple[str, Content]]] | None = None  # as a folder's or an archive's files
    save: Callable[[Annotation, Path], None] | None = None  # as a file that it makes itself
    holds_ids: bool = True
    holds_masks: bool = True
    needs_masks: bool = False
    marks_keyframes: bool = False  # if not, every box in a file of keyframes is one
    territory: tuple[str, ...] = (
        "",
    )  # the places in its folder where another program's files would be taken for its own


def _yolo(shape: yolo.Shape, masks: bool) -> Format:
    files = partial(yolo.write_yolo, shape=shape)
    territory = "labels", "train.txt", "val.txt", yolo.SETTINGS
    return Format(
        ".zip", yolo.read_yolo, files=files, holds_ids=False, holds_masks=masks, needs_masks=masks, territory=territory
    )


FORMATS = {
    "csv": Format(".csv", tabular.read_csv, tabular.write_csv),
    "jsonl": Format(".jsonl", tabular.read_json_lines, tabular.write_json_lines),
    "mot": Format(".txt", mot.read_mot, mot.write_mot, mot.write_mot_archive, holds_masks=False),
    "cvat": Format(".xml", cvat.read_cvat, cvat.write_cvat, marks_keyframes=True),
    "coco": Format(".json", coco.read_coco, coco.write_coco),
    "yolo": _yolo(yolo.box_shape, masks=False),
    "yolo-seg": _yolo(yolo.outline_shape, masks=True),
    "yolo-obb": _yolo(yolo.rotated_shape, masks=True),
    "masks": Format(".zip", davis.read_masks, files=davis.write_masks, needs_masks=True),
    "project": Format(".siamtrack", project.read_project, save=project.write_project, marks_keyframes=True),
}
# The suffixes that promise one format.
BY_SUFFIX = {
    ".csv": "csv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".xml": "cvat",
    ".json": "coco",
    ".siamtrack": "project",
}
SUFFIXES = {*BY_SUFFIX, ".txt", ".tsv", ".zip"}  # of the files that may be annotations


def _format_of_text(path: Path) -> str:
    """Numbers without a header are MOTChallenge's, unless the name says that the header was forgotten."""
    if not lacking(header_of(path), BOX):
        return "csv"
    promised_csv = path.suffix.lower() == ".csv" and "bb_left" not in "".join(first_lines(path))
    return "mot" if starts_with_numbers(path, mot.FEWEST_COLUMNS) and not promised_csv else "csv"


def format_of(path: Path) -> str:
    """Of a file, by how it starts and by its suffix."""
    if not path.is_file():
        return "csv"  # a pipe can be read only once
    with path.open("rb") as file:
        start = file.read(4096).removeprefix(codecs.BOM_UTF8).lstrip()
    promised = BY_SUFFIX.get(path.suffix.lower())
    if start.startswith(b"SQLite format"):
        return "project"
    if path.suffix.lower() in (".yaml", ".yml"):
        return "yolo"
    if start.startswith(b"{") and promised != "jsonl":
        is_coco = any(key in start for key in (b'"images"', b'"annotations"', b'"categories"', b'"info"'))
        return "coco" if is_coco or b'"frame"' not in start else "jsonl"
    if start.startswith((b"<?xml", b"<annotations")):
        return "cvat"
    return promised if promised and promised != "csv" else _format_of_text(path)


def _find_in(folder: Path) -> tuple[str, Path]:
    """The format of a folder's annotations, and what its reader is to be given."""
    entries = [path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX"))]
    if sequence := mot.find_mot(folder):
        return "mot", sequence
    if (folder / "labels").is_dir() or (folder / yolo.SETTINGS).is_file():
        return "yolo", folder
    inner = list((folder / "annotations").glob("*.json"))
    documents = inner or [path for path in entries if path.suffix.lower() in BY_SUFFIX]
    if len(documents) == 1:
        return format_of(documents[0]), documents[0]
    if documents:
        raise InputError(f"{folder} holds several files of annotations: name one of {listed(map(str, documents))}")
    if len(entries) == 1 and entries[0].is_dir():
        return _find_in(entries[0])
    texts = yolo.label_files(folder)
    masks = davis.mask_files(folder)
    if masks and not {path.stem for path in texts} & {path.stem for path in masks}:
        return "masks", folder
    if texts:
        return "yolo", folder
    raise InputError(f"{folder} holds no annotations of a known format")


@contextmanager
def _unpacked(path: Path) -> Iterator[Path]:
    """A folder with an archive's annotations. Its pictures are left in it, unless they are all that it has."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            with zipfile.ZipFile(path) as archive:
                members = archive.infolist()
                texts = [
                    each for each in members if each.filename.lower().endswith((*SUFFIXES, ".yaml", ".yml", ".names"))
                ]
                wanted = texts or [each for each in members if each.filename.lower().endswith(".png")]
                if sum(each.file_size for each in wanted) > LARGEST_ARCHIVE:
                    raise InputError(f"{path} holds over {LARGEST_ARCHIVE // 2**30} GB of annotations: unpack it first")
                archive.extractall(folder, wanted)
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            raise InputError(f"{path} is not a readable archive: {error}") from None
        try:
            yield Path(folder)
        except InputError as error:
            raise InputError(str(error).replace(folder, str(path))) from None


def _read(path: Path, footage: Footage, needs_frames: bool) -> tuple[Annotation, Format]:
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if path.is_file() and path.suffix.lower() == ".zip":
        with _unpacked(path) as folder:
            return _read(folder, footage, needs_frames)
    kind, path = _find_in(path) if path.is_dir() else (format_of(path), path)
    if kind == "csv":
        return tabular.read_csv(path, footage, needs_frames), FORMATS[kind]
    return FORMATS[kind].read(path, footage), FORMATS[kind]


def read_annotation(path: Path, footage: Footage) -> Annotation:
    """Read a file, a folder or an archive of any format."""
    return _read(path, footage, needs_frames=True)[0]


def read_keyframes(path: Path, footage: Footage) -> Annotation:
    """The same, but every box counts as given unless the format marks its keyframes. A CSV need not name frames."""
    annotation, found = _read(path, footage, needs_frames=False)
    return annotation if found.marks_keyframes else annotation.as_given()
