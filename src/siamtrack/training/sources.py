"""Find and read the data that a recipe asks for."""

import logging
from collections.abc import Callable
from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np

from siamtrack.core.errors import InputError, listed
from siamtrack.core.geometry import is_present
from siamtrack.datasets.coco import annotation_files, read_coco
from siamtrack.datasets.got10k import read_got10k
from siamtrack.datasets.imagenet import read_imagenet
from siamtrack.datasets.lasot import read_lasot
from siamtrack.datasets.objects import Scene
from siamtrack.datasets.sequence import Dataset
from siamtrack.datasets.unpacking import as_scenes
from siamtrack.datasets.videos import labelled_sources, read_videos
from siamtrack.datasets.youtube_bb import read_youtube_bb
from siamtrack.media.folders import list_files
from siamtrack.training.corpus import Subset
from siamtrack.training.outlines import with_outlines
from siamtrack.training.recipe import Recipe, Source

logger = logging.getLogger(__name__)


def _scenes(dataset: Dataset, cache: Path) -> list[Scene]:
    if dataset.missing:
        logger.warning("no labels were found for %s", listed(dataset.missing))
    return as_scenes(dataset.sequences, cache)


# Each takes the data's path and a folder for unpacked video frames.
_READERS: dict[str, Callable[[Path, Path], list[Scene]]] = {
    "coco": lambda path, cache: read_coco(path),
    "videos": lambda path, cache: _scenes(read_videos(path), cache),
    "vid": lambda path, cache: read_imagenet(path, "VID"),
    "det": lambda path, cache: read_imagenet(path, "DET"),
    "youtube-bb": read_youtube_bb,
    "lasot": lambda path, cache: _scenes(read_lasot(path, "train"), cache),
    "got10k": lambda path, cache: _scenes(read_got10k(path, "train"), cache),
}


def drop_bad_boxes(scenes: list[Scene]) -> tuple[list[Scene], int]:
    """Keep the frames with a usable box, and count the rest. A row of NaN is an absent target, and is not counted."""
    kept = []
    bad = 0
    for scene in scenes:
        tracks = []
        for track in scene:
            corner = track.boxes[:, :2]
            size = track.boxes[:, 2:]
            large = size.min(1) >= (1e-3 if track.relative else 1)
            inside = (corner < track.bounds).all(1) & (corner + size > 0).all(1)
            good = is_present(track.boxes) & large & inside
            absent = np.isnan(track.boxes).all(1)
            bad += int(np.count_nonzero(~good & ~absent))
            if good.all():
                tracks.append(track)
            elif good.any():
                pictures = list(compress(track.pictures, good))
                outlines = list(compress(track.outlines, good))
                tracks.append(replace(track, pictures=pictures, boxes=track.boxes[good], outlines=outlines))
        if tracks:
            kept.append(tracks)
    return kept, bad


def _discover(recipe: Recipe, folder: Path) -> list[tuple[Source, list[Path]]]:
    """COCO-format stills and labelled videos, in the folder itself or one level down."""
    folders = [folder, *sorted(path for path in folder.iterdir() if path.is_dir())]
    labels = {each: labelled_sources(each) for each in folders}
    videos = [each for each in folders if labels[each]]
    stills = [*list_files(folder, {".zip"}), *filter(annotation_files, folders)]
    stills = [path for path in stills if path not in labels[folder]]  # an archive may be a video's labels
    if not stills and not videos:
        raise InputError(f"{folder} holds no COCO-format stills and no videos with box files")
    share = recipe.video_share
    if not stills:
        share = 1.0
    elif not videos:
        share = 0.0
    found = [(Source("coco", "stills", 1 - share), stills), (Source("videos", "videos", share, 60), videos)]
    return [(source, paths) for source, paths in found if source.weight]


def load_subsets(recipe: Recipe, folder: Path, cache: Path) -> list[Subset]:
    if not folder.is_dir():
        raise InputError(f"the data folder {folder} does not exist")
    named = [(source, [folder] if source.path == "." else sorted(folder.glob(source.path))) for source in recipe.data]
    if named and not any(paths for _, paths in named):
        logger.warning("%s has none of the data sets that the recipe lists: training on what it does hold", folder)
        named = []
    if absent := [source.path for source, paths in named if not paths]:
        raise InputError(f"{folder} lacks data that the recipe lists: {', '.join(absent)}")
    subsets = []
    for source, paths in named or _discover(recipe, folder):
        scenes, bad = drop_bad_boxes([scene for path in paths for scene in _READERS[source.layout](path, cache)])
        if not scenes:
            raise InputError(f"{', '.join(map(str, paths))}: no usable boxes ({bad} were bad)")
        subsets.append(Subset(source.path, with_outlines(scenes, folder), source.weight, source.frame_range))
        logger.info("%s, %d bad boxes dropped", subsets[-1].summary(), bad)
    return subsets
