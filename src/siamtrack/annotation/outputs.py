"""Where a job's results go, and in which format."""

import shutil
import tempfile
import zipfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from siamtrack.annotation.plan import Plan
from siamtrack.core.errors import InputError, needs_extra
from siamtrack.core.files import check_figure_name, check_outputs, check_writable, replacing, write_file
from siamtrack.formats.annotation import Annotation
from siamtrack.formats.exports import AS_FILES, AS_TEXT, YOLO_MARK, class_list
from siamtrack.media.footage import Footage
from siamtrack.media.writing import check_video_name

_BY_SUFFIX = {".jsonl": "jsonl", ".ndjson": "jsonl", ".xml": "cvat", ".json": "coco"}


def _is_archive(path: Path) -> bool:
    return path.suffix.lower() == ".zip"


def _class_file(path: Path) -> Path:
    return path.with_name(f"{path.stem}.labels.txt")


@dataclass(frozen=True)
class Outputs:
    results: Sequence[Path] = ()  # with none, the rows go to standard output
    format: str | None = None  # if not given, each result's name tells
    render: Path | None = None
    stabilise: Path | None = None
    plot: Path | None = None
    images: Path | None = None

    def format_of(self, path: Path | None) -> str:
        return self.format or _BY_SUFFIX.get(path.suffix.lower() if path else "", "csv")

    @property
    def needs_frames(self) -> bool:
        return bool(self.render or self.stabilise or self.images)

    def stabilised_clips(self, plan: Plan) -> dict[int, Path]:
        """One for each target."""
        if not (path := self.stabilise):
            return {}
        several = len(plan.targets) > 1
        return {target: path.with_stem(f"{path.stem}-{target}") if several else path for target in plan.targets}

    def check(self, footage: Footage, plan: Plan, inputs: Iterable[Path] = ()) -> None:
        """Find now what would go wrong when the work is done."""
        if self.format == "yolo" and not self.results:
            raise InputError("YOLO's labels are many files: give a folder or a .zip as the output")
        videos, files = [*filter(None, [self.render]), *self.stabilised_clips(plan).values()], []
        for path in self.results:
            kind = self.format_of(path)
            if _is_archive(path) and kind not in AS_FILES:
                raise InputError(f"{path}: only the formats {' and '.join(AS_FILES)} make a .zip: choose one")
            if kind == "yolo" and not _is_archive(path):
                _check_yolo_folder(path)
            else:
                files += [path, *[_class_file(path)] * (kind == "mot" and bool(plan.labels) and not _is_archive(path))]
        files += [*videos, *filter(None, [self.plot])]
        check_outputs(files, [*footage.paths, *inputs])
        for path in videos:
            check_video_name(path)
        if self.plot:
            check_figure_name(self.plot)
            with needs_extra("eval", "a plot"):
                import matplotlib  # noqa: F401
        if self.images and self.images.exists() and (not self.images.is_dir() or any(self.images.iterdir())):
            raise InputError(f"{self.images} is not an empty folder, and pictures in it could be overwritten")
        for path in [*self.results, *files, *filter(None, [self.images])]:
            check_writable(path)


def _check_yolo_folder(folder: Path) -> None:
    settings, labels = folder / "data.yaml", folder / "labels"
    ours = settings.is_file() and settings.read_bytes().startswith(YOLO_MARK.encode())
    if folder.is_file() or (not ours and (settings.exists() or labels.exists())):
        raise InputError(f"{folder} holds other data: choose a new folder for YOLO's labels")


def _write_folder(folder: Path, files: dict[str, str]) -> None:
    """Earlier labels go as a whole, so that none is left among the new ones."""
    _check_yolo_folder(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".") as name:
        (scratch := Path(name)).joinpath("labels").mkdir()
        for relative, text in files.items():
            (scratch / relative).write_bytes(text.encode())
        (scratch / "data.yaml").replace(folder / "data.yaml")
        if (folder / "labels").exists():
            shutil.move(folder / "labels", scratch / "earlier")
        (scratch / "labels").replace(folder / "labels")


def write_result(annotation: Annotation, path: Path, kind: str) -> None:
    if _is_archive(path):
        with replacing(path) as scratch, zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, text in AS_FILES[kind](annotation).items():
                archive.writestr(name, text)
    elif kind in AS_TEXT:
        write_file(path, AS_TEXT[kind](annotation))
        if kind == "mot" and annotation.labels and path.is_file():
            write_file(_class_file(path), class_list(annotation))
    else:
        _write_folder(path, AS_FILES[kind](annotation))
