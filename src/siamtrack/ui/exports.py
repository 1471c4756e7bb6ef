"""What the page's menu writes: labels, clips, motion and data sets."""

import os
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from siamtrack.annotation.clips import MediaOutputs, parse_aspect
from siamtrack.annotation.dataset import DATASET_FORMATS, DatasetOptions, add_to_dataset
from siamtrack.annotation.job import export
from siamtrack.annotation.outputs import Outputs
from siamtrack.annotation.results import Progress
from siamtrack.core.errors import InputError
from siamtrack.formats.annotation import Annotation
from siamtrack.formats.registry import FORMATS
from siamtrack.motion.scale import Scale
from siamtrack.ui.jobs import Outcome
from siamtrack.ui.library import Library

_MEDIA_ENDINGS = {
    "render": "preview.mp4",
    "blur": "blurred.mp4",
    "reframe": "reframed.mp4",
    "stabilise": "stabilised.mp4",
    "motion": "motion.csv",
    "plot": "plot.png",
}
_OF_ONE_TARGET = "reframe", "stabilise"


class ExportRequest(msgspec.Struct):
    kind: str
    target: int | None = None
    aspect: str = "9:16"
    scale: str = ""
    steady: str = ""  # as a form sends a tick box


class DatasetRequest(msgspec.Struct):
    format: str
    step: Annotated[int, Meta(ge=1, le=10**9)] = 1
    video: str | None = None  # its key, or None for all


def _stem(annotation: Annotation) -> str:
    return Path(annotation.footage.name.encode(errors="replace").decode()).stem[:50]


def _label_ending(kind: str) -> str:
    suffix = ".zip" if FORMATS[kind].files else FORMATS[kind].suffix
    return kind if suffix == f".{kind}" else kind + suffix


def write_export(annotation: Annotation, asked: ExportRequest, folder: Path, progress: Progress) -> Outcome:
    kind = asked.kind
    stem = _stem(annotation)
    if kind in FORMATS:
        path = folder / f"{stem}.{_label_ending(kind)}"
        export(annotation, Outputs([path], kind), progress=progress)
        return Outcome(path)
    if kind not in _MEDIA_ENDINGS:
        raise InputError(f"there is no export {kind!r}")
    if kind in _OF_ONE_TARGET:
        rows = annotation.rows.where(annotation.rows.table["id"] == asked.target)
        annotation = replace(annotation, rows=rows, labels={number: annotation.label(number) for number in rows.ids})
    inner = folder / f"{stem}-{kind}"
    path = inner / f"{stem}.{_MEDIA_ENDINGS[kind]}"
    settings: dict[str, Any] = {kind: path, "aspect": parse_aspect(asked.aspect), "moving_camera": bool(asked.steady)}
    if asked.scale.strip():
        settings["scale"] = Scale.parse(asked.scale)
    notes = export(annotation, Outputs(media=MediaOutputs(**settings)), progress=progress)
    message = " ".join(notes).replace(f"{inner}{os.sep}", "")
    for record in inner.glob(".*"):  # of what may be replaced, which a download does not need
        record.unlink()
    several = len(list(inner.iterdir())) > 1  # a blurred clip comes with its list of what to review
    return Outcome(_pack(inner, progress) if several else path, message)


def _pack(folder: Path, progress: Progress) -> Path:
    """Move a folder's files into a zip. Pictures are compressed already, so nothing is."""
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    with zipfile.ZipFile(packed := folder.with_name(f"{folder.name}.zip"), "w") as archive:
        for done, path in enumerate(files):
            progress(done, len(files))
            archive.write(path, path.relative_to(folder))
            path.unlink()
    return packed


def write_dataset(library: Library, asked: DatasetRequest, folder: Path, progress: Progress) -> Outcome:
    if asked.format not in DATASET_FORMATS or (asked.video and asked.video not in library.videos):
        raise InputError("there is no such format or video")
    annotations = []
    for key in [asked.video] if asked.video else library.videos:
        progress(0, 0)
        annotation = library.annotation(key)
        if annotation and annotation.rows:
            annotations.append(annotation)
    if not annotations:
        raise InputError("there are no boxes to write")
    name = f"{_stem(annotations[0])}-dataset" if asked.video else "dataset"
    counts = add_to_dataset(folder / name, annotations, DatasetOptions(asked.format, asked.step), progress)
    message = f"{counts}."
    if len(annotations) == 1:
        message += " There are none to validate on, which takes a second video."
    return Outcome(_pack(folder / name, progress), message)
