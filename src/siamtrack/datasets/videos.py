"""A folder of videos or frame folders, each with its labels beside it under its name: `clip.mp4` and `clip.txt`."""

import logging
from dataclasses import replace
from pathlib import Path

from siamtrack.core.errors import InputError
from siamtrack.datasets.annotations import BOX_SUFFIXES, is_box_file, read_targets
from siamtrack.datasets.masks import MaskSource
from siamtrack.datasets.sequence import Dataset, Sequence
from siamtrack.formats.boxes import NoRows, read_boxes
from siamtrack.formats.registry import SUFFIXES
from siamtrack.media.folders import IMAGE_SUFFIXES, list_files
from siamtrack.media.video import VIDEO_SUFFIXES

logger = logging.getLogger(__name__)
FOLDER_SUFFIXES = {".labels", ".masks"}  # of folders that hold labels, and not frames


def _find_source(labels: Path, footage: dict[str, Path]) -> Path | None:
    """The footage that `<name>.txt` or `<name>.<k>.txt` labels."""
    name = labels.stem.lower()
    video, _, target = name.rpartition(".")
    return footage.get(name) or (footage.get(video) if target.isdecimal() else None)


def labelled_sources(folder: Path) -> dict[Path, Path]:
    """The labels in the folder that have footage, and that footage. Other formats count only without a box file."""
    folders = sorted(path for path in folder.iterdir() if path.is_dir())
    label_folders = [path for path in folders if path.suffix.lower() in FOLDER_SUFFIXES]
    footage = {path.name.lower(): path for path in folders if path not in label_folders}
    for video in list_files(folder, VIDEO_SUFFIXES):
        footage[video.stem.lower()] = video
        footage[video.name.lower()] = video  # the page saves clip.mp4.siamtrack
    pairs = {labels: source for labels in list_files(folder, BOX_SUFFIXES) if (source := _find_source(labels, footage))}
    with_box_files = set(pairs.values())
    for labels in [*list_files(folder, SUFFIXES - BOX_SUFFIXES), *label_folders]:
        source = _find_source(labels, footage)
        if source is None or (source.is_dir() and not list_files(source, IMAGE_SUFFIXES)):
            continue
        if source not in with_box_files:
            pairs[labels] = source
        elif labels.suffix.lower() == ".siamtrack":
            logger.warning("%s is not read, because %s has a .txt or .csv file too", labels, source.name)
    return pairs


def _in_its_video(sequence: Sequence) -> Sequence:
    """With the name of its video, and the masks in `<video>.masks.npz` or the folder `<video>.masks`."""
    video, _, number = sequence.name.rpartition(".")
    named_in_full = sequence.source.exists() and sequence.source.name.lower().startswith(sequence.name.lower())
    if named_in_full or not (video and number.isdecimal()):
        video = sequence.name
        number = ""
    places = [sequence.labels.with_name(f"{video}{ending}") for ending in (".masks.npz", ".masks")]
    beside = (MaskSource(path, int(number) if number else None) for path in places if path.exists())
    return replace(sequence, video=video, masks=sequence.masks or next(beside, None))


def _read(labels: Path, source: Path | None) -> list[Sequence]:
    name = labels.stem
    if source and source.is_file() and name.lower() == source.name.lower():
        name = source.stem
    if not is_box_file(labels, source):
        return read_targets(labels, source, name)
    try:
        return [Sequence(name, source or labels.with_suffix(".mp4"), labels, read_boxes(labels))]
    except NoRows:
        if source:
            raise
        return []  # notes and lists may lie beside the data


def read_videos(folder: Path) -> Dataset:
    """Videos without labels are listed as missing. A box file without a video can still be scored against."""
    pairs = labelled_sources(folder)
    missing = [video.name for video in list_files(folder, VIDEO_SUFFIXES) if video not in pairs.values()]
    sequences: dict[str, Sequence] = {}
    for labels in dict.fromkeys([*list_files(folder, BOX_SUFFIXES), *pairs]):
        for sequence in _read(labels, pairs.get(labels)):
            if sequence.name in sequences:
                raise InputError(f"{labels} and {sequences[sequence.name].labels} label the same target: remove one")
            sequences[sequence.name] = _in_its_video(sequence)
    if not sequences:
        raise InputError(f"{folder} holds no videos with box files, such as clip.mp4 with clip.txt")
    return Dataset("videos", list(sequences.values()), missing)
