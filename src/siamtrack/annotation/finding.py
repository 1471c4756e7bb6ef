"""Find videos and their annotations, from what a user names."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from siamtrack.annotation.batch import listed_path
from siamtrack.annotation.batch_records import batch_results, read_record
from siamtrack.core.errors import InputError, listed
from siamtrack.core.ledger import file_digest
from siamtrack.formats.annotation import Annotation
from siamtrack.formats.registry import FORMATS, read_annotation
from siamtrack.formats.tables import header_of, read_table
from siamtrack.media import open_footage
from siamtrack.media.folders import list_files
from siamtrack.media.video import VIDEO_SUFFIXES

logger = logging.getLogger(__name__)
_PROJECT = FORMATS["project"].suffix
_FOOTAGE = {*VIDEO_SUFFIXES, ".tif", ".tiff"}
_SUFFIXES = ".csv", ".jsonl", ".json", ".xml", ".txt", ".zip"  # those that keep scores come first


def _beside(video: Path) -> list[Path]:
    """A video's project and its result, as far as they lie beside it."""
    video = video if video.name.strip(".") else video.resolve()
    name = video.name if video.is_dir() else video.stem
    results = [path for suffix in _SUFFIXES if (path := video.with_name(name + suffix)).is_file()]
    if len(results) > 1:
        raise InputError(
            f"{video} has several results ({listed(path.name for path in results)}): name one with --video"
        )
    project = video.with_name(video.name + _PROJECT)
    return [project, *results] if project.is_file() else results


def _rank(result: Path) -> tuple[bool, int]:
    """Of one video's results in several formats, one that was corrected comes first, and then the fullest."""
    record = read_record(result)
    as_written = record is not None and record.written == file_digest(result)
    return as_written, [*_SUFFIXES, _PROJECT].index(result.suffix)


def _in_folder(folder: Path) -> Iterator[tuple[Path, list[Path]]]:
    if pairs := batch_results(folder):
        results: dict[Path, list[Path]] = defaultdict(list)
        for video, result in sorted(pairs, key=lambda pair: _rank(pair[1])):
            results[video].append(result)
        for video, (best, *_) in results.items():
            yield video, [path for path in (best.with_suffix(_PROJECT), best) if path.is_file()]
    elif files := _beside(folder):  # it is itself footage
        yield folder, files
    else:
        inner = sorted(path for path in folder.iterdir() if path.is_dir())
        for video in [*list_files(folder, _FOOTAGE), *inner]:
            if files := _beside(video):
                yield video, files
            elif video.is_file():
                logger.warning("%s has no finished result beside it, and is left out", video)


def _video_of(result: Path) -> Path | None:
    """The one that its batch names, or else the only one of its name beside it."""
    videos = {video for video, other in batch_results(result.parent) if other.stem == result.stem}
    if not videos:
        videos = {path for path in list_files(result.parent, _FOOTAGE) if result.stem in (path.stem, path.name)}
    if not videos and result.with_suffix("").is_dir():
        return result.with_suffix("")
    return videos.pop() if len(videos) == 1 else None


def _candidates(path: Path) -> Iterator[tuple[Path, list[Path]]]:
    """Each video, and the files that may hold its annotation, the likeliest first."""
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if path.is_dir():
        yield from _in_folder(path)
    elif path.suffix.lower() in _FOOTAGE:
        if files := _beside(path):
            yield path, files
    elif path.suffix.lower() in (".csv", ".tsv", ".txt") and "video" in header_of(path):
        for block in read_table(path, ("video", "result")):
            for row, (source, result) in enumerate(zip(block.texts("video"), block.texts("result"), strict=True)):
                yield listed_path(block, row, source), [listed_path(block, row, result)]
    elif video := _video_of(path):
        yield video, [path]


def find_annotations(path: Path) -> list[Annotation]:
    """From a batch's results, a video or a folder of them with results beside, one result, or a list.

    Where the page has a project with targets, that has the corrections, and is taken in place of the result.
    """
    annotations = []
    for video, files in _candidates(path):
        footage = open_footage(video)
        if annotation := next((each for file in files if (each := read_annotation(file, footage)).rows), None):
            annotations.append(annotation)
        else:
            logger.warning("%s has no targets, and is left out", files[0])
    if not annotations:
        raise InputError(f"found no annotations for {path}: name a video and its result with --video")
    return annotations
