"""Turn labelled sequences into tracks. Videos are decoded once into JPEG files, because seeking in them is slow."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from tqdm import tqdm

from siamtrack.core.files import write_file
from siamtrack.datasets.objects import ImageLocation, LabelledObject, PictureReader, Scene, outline_of
from siamtrack.datasets.sequence import Sequence
from siamtrack.media.footage import Frame
from siamtrack.media.stills import encode_image


def unpack(video: Path, frames: Iterable[Frame], marks: range | list[int], cache: Path) -> list[ImageLocation]:
    """`frames` as files under `cache`, named by `marks`. The video is decoded only if they are not there yet."""
    status = video.stat()
    key = hashlib.sha256(f"{video.resolve()} {status.st_size} {status.st_mtime_ns} {marks}".encode()).hexdigest()
    paths = [cache / key[:16] / f"{mark:08}.jpg" for mark in marks]
    done = cache / key[:16] / "done"
    if not done.exists():
        for frame, path in zip(frames, paths, strict=True):
            write_file(path, encode_image(frame.image))
        write_file(done, "")
    return [ImageLocation(str(path)) for path in paths]


def _size(picture: ImageLocation) -> tuple[int, int]:
    height, width = PictureReader().read(picture).shape[:2]
    return width, height


def as_scenes(sequences: list[Sequence], cache: Path) -> list[Scene]:
    scenes = defaultdict(list)
    for sequence in tqdm(sequences, "reading videos", unit="video", leave=False, disable=None):
        footage = sequence.footage()
        if sequence.source.is_dir():
            pictures = [ImageLocation(str(path)) for path in footage.paths]
        else:
            pictures = unpack(sequence.source, sequence.frames(), range(len(sequence.boxes)), cache)
        boxes = (
            sequence.boxes if sequence.absent is None else np.where(sequence.absent[:, None], np.nan, sequence.boxes)
        )
        outlines = list(map(outline_of, sequence.true_masks())) if sequence.masks else []
        bounds = sequence.size or _size(pictures[0])
        scenes[sequence.source].append(LabelledObject(pictures, boxes, outlines=outlines, bounds=bounds))
    return list(scenes.values())
