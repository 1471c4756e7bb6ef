"""Where a job's results go, and in which format."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from siamtrack.annotation.clips import MediaOutputs
from siamtrack.annotation.results import (
    STANDARD_OUTPUT,
    WHOLE_FOLDER,
    check_class_file,
    check_folder,
    has_class_file,
    is_archive,
    is_folder,
)
from siamtrack.core.errors import InputError, listed
from siamtrack.core.files import check_outputs, check_writable
from siamtrack.core.ledger import ledger_of
from siamtrack.formats.davis import check_ids
from siamtrack.formats.mot import class_file
from siamtrack.formats.registry import BY_SUFFIX, FORMATS
from siamtrack.formats.targets import DEFAULT_LABEL, alphabetical
from siamtrack.media.folders import IMAGE_SUFFIXES
from siamtrack.media.footage import Footage
from siamtrack.media.video import VIDEO_SUFFIXES

logger = logging.getLogger(__name__)
_ALSO_FITS = {(".json", "jsonl"), (".csv", "mot")}
_NEVER_WRITTEN = ".xlsx .xls .ods .tsv .parquet .npy .npz .pkl .h5 .mat .yaml .yml .html .gz .tar".split()  # noqa: SIM905


def _check_suffix(path: Path, kind: str) -> None:
    """Refuse a name that promises something else."""
    suffix = path.suffix.lower()
    if suffix in {*VIDEO_SUFFIXES, ".gif"}:
        raise InputError(f"{path} is a video's name, but -o writes annotations: for a video, use --render")
    if suffix in {*IMAGE_SUFFIXES, ".pdf", ".svg"}:
        raise InputError(f"{path} is a picture's name, but -o writes annotations: use --plot or --images")
    if suffix in _NEVER_WRITTEN:
        raise InputError(f"{path}: no format is written as {suffix}: use one of {', '.join(BY_SUFFIX)}")
    if BY_SUFFIX.get(suffix, kind) != kind and (suffix, kind) not in _ALSO_FITS:
        raise InputError(f"{path} promises the format {BY_SUFFIX[suffix]}, not {kind}: choose another name")
    if is_archive(path) and not FORMATS[kind].files:
        kinds = ", ".join(name for name, each in FORMATS.items() if each.files)
        raise InputError(f"{path}: only the formats {kinds} make a .zip: choose one with --format")


def check_masks(kind: str, masks: bool) -> None:
    if FORMATS[kind].needs_masks and not masks:
        raise InputError(f"the format {kind} needs masks: track with --masks")
    if masks and not FORMATS[kind].holds_masks:
        logger.warning("the format %s holds only the boxes%s", kind, ": yolo-seg has masks" if kind == "yolo" else "")


@dataclass(frozen=True)
class Outputs:
    results: Sequence[Path] = ()
    format: str | None = None  # if not given, each result's name tells
    media: MediaOutputs = field(default_factory=MediaOutputs)
    images: Path | None = None
    classes: Sequence[str] = ()  # by default the labels in alphabetical order

    def format_of(self, path: Path) -> str:
        """`format` is for the names that promise none, or for all if there are no such."""
        promised = BY_SUFFIX.get(path.suffix.lower())
        is_spare = any(BY_SUFFIX.get(each.suffix.lower()) in (None, self.format) for each in self.results)
        return promised if promised and is_spare else self.format or promised or "csv"

    @property
    def needs_ids(self) -> bool:
        return bool(self.media) or any(FORMATS[self.format_of(each)].holds_ids for each in self.results)

    def _check_classes(self, labels: dict[int, str]) -> None:
        used = {label or DEFAULT_LABEL for label in labels.values()}
        if self.classes and (unknown := used - set(self.classes)):
            raise InputError(f"these labels are not among the classes: {listed(unknown)}")
        for path in self.results:
            if has_class_file(path, self.format_of(path)):
                check_class_file(path, self.classes or (alphabetical(used) if any(labels.values()) else []))

    def _check_folders(self, footage: Footage) -> None:
        folders = {
            path: FORMATS[self.format_of(path)].territory
            for path in self.results
            if is_folder(path, self.format_of(path))
        }
        if STANDARD_OUTPUT in folders:
            raise InputError(f"the format {self.format} is many files: give a folder or a .zip as the output")
        if self.images:
            if self.images.resolve() in map(Path.resolve, folders):
                raise InputError(f"the pictures need a folder of their own, such as {self.images / 'images'}")
            folders[self.images] = WHOLE_FOLDER
        others = [*self.results, *self.media.paths, *filter(None, [self.images])]
        for folder, territory in folders.items():
            check_folder(folder, territory, footage)
            for other in others:
                if other != folder and any(
                    other.resolve().is_relative_to((folder / each).resolve()) for each in territory
                ):
                    raise InputError(f"the output {other} lies among the files of {folder}")

    def check(self, footage: Footage, labels: dict[int, str], masks: bool, inputs: Iterable[Path] = ()) -> None:
        """Find now what would go wrong when the work is done. `labels` has every target."""
        kinds = {path: self.format_of(path) for path in self.results}
        files = [path for path in self.results if path != STANDARD_OUTPUT and not is_folder(path, kinds[path])]
        files += [class_file(path) for path, kind in kinds.items() if has_class_file(path, kind)]
        files += self.media.files(list(labels))
        check_outputs(files, [*footage.paths, *inputs])
        for path, kind in kinds.items():
            _check_suffix(path, kind)
            if path == STANDARD_OUTPUT and FORMATS[kind].save:
                raise InputError(f"the format {kind} cannot be printed: give a file as the output")
        if "masks" in kinds.values():
            check_ids(labels)
        self.media.check()
        for path in self.media.files(list(labels)):
            if path not in self.media.paths:
                ledger_of(path).check([path.name])
        self._check_classes(labels)
        self._check_folders(footage)
        for path in {*self.results, *files, *filter(None, [self.images])} - {STANDARD_OUTPUT}:
            check_writable(path)
        for kind in set(kinds.values()):
            check_masks(kind, masks)
