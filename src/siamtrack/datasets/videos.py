"""A folder of videos or frame folders, each with `<name>.txt` beside it, or `<name>.<k>.txt` for several targets."""

from pathlib import Path

from siamtrack.core.errors import InputError
from siamtrack.core.geometry import Array
from siamtrack.datasets.masks import MaskSource
from siamtrack.datasets.sequence import Dataset, Sequence
from siamtrack.formats.boxes import NoRows, read_boxes
from siamtrack.media.folders import list_files
from siamtrack.media.video import VIDEO_SUFFIXES

BOX_SUFFIXES = {".txt", ".csv"}


def labelled_sources(folder: Path) -> dict[Path, Path]:
    """Each box file in the folder that has footage, and that footage."""
    footage = {path.name.lower(): path for path in folder.iterdir() if path.is_dir()}
    footage |= {path.stem.lower(): path for path in list_files(folder, VIDEO_SUFFIXES)}
    pairs = {}
    for labels in list_files(folder, BOX_SUFFIXES):
        name = labels.stem.lower()
        stem, _, target = name.rpartition(".")
        if source := footage.get(name) or (footage.get(stem) if target.isdecimal() else None):
            pairs[labels] = source
    return pairs


def _sequence(labels: Path, source: Path | None, boxes: Array) -> Sequence:
    """Its masks, if it has any, are in `<video>.masks.npz` or the folder `<video>.masks`."""
    video, _, number = labels.stem.rpartition(".")
    named_in_full = source is not None and source.name.lower().startswith(labels.stem.lower())
    if named_in_full or not (video and number.isdecimal()):
        video = labels.stem
        number = ""
    places = [labels.with_name(f"{video}.masks.npz"), labels.with_name(f"{video}.masks")]
    masks = next((MaskSource(path, int(number) if number else None) for path in places if path.exists()), None)
    return Sequence(labels.stem, source or labels.with_suffix(".mp4"), labels, boxes, video=video, masks=masks)


def read_videos(folder: Path) -> Dataset:
    """Videos without a box file are listed as missing. A box file without a video can still be scored against."""
    pairs = labelled_sources(folder)
    videos = list_files(folder, VIDEO_SUFFIXES)
    missing = [video.name for video in videos if video not in pairs.values()]
    sequences: dict[str, Sequence] = {}
    for labels in list_files(folder, BOX_SUFFIXES):
        try:
            boxes = read_boxes(labels)
        except NoRows:
            if labels in pairs:
                raise
            continue  # notes and lists may lie beside the data
        if labels.stem in sequences:
            raise InputError(f"{labels} and {sequences[labels.stem].labels} label the same target: remove one")
        sequences[labels.stem] = _sequence(labels, pairs.get(labels), boxes)
    if not sequences:
        raise InputError(f"{folder} holds no videos with box files, such as clip.mp4 with clip.txt")
    return Dataset("videos", list(sequences.values()), missing)
