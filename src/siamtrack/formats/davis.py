"""A folder of palette PNGs as DAVIS has them: a pixel's value is its target's id plus 1, or 0 for the background."""

import io
import json
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec
import numpy as np
from PIL import Image, PngImagePlugin

from siamtrack.core.errors import InputError
from siamtrack.core.geometry import Array
from siamtrack.core.masks import Mask
from siamtrack.formats.annotation import Annotation
from siamtrack.formats.collecting import Collector, Entry
from siamtrack.formats.pictures import find_frames, scale_to_shown, stem
from siamtrack.formats.polygons import resized
from siamtrack.formats.rle import encode_mask
from siamtrack.formats.rows import State
from siamtrack.media.footage import Footage

VOID = 255  # marks pixels that are not labelled
_LABELS = "Labels"  # the PNG's text that names its targets by id


def _palette() -> bytes:
    """PASCAL VOC's: a value's bits are dealt out to red, green and blue, from their highest bit down."""
    values = np.arange(256)[:, None]
    colours = np.zeros((256, 3), int)
    for turn in range(3):
        bits = (values >> (3 * turn + np.arange(3))) & 1
        colours |= bits << (7 - turn)
    return colours.astype(np.uint8).tobytes()


def check_ids(ids: Iterable[int]) -> None:
    if (highest := max(ids)) + 1 >= VOID:
        raise InputError(f"a folder of masks holds ids up to {VOID - 2}, but there is a target {highest}")


def write_masks(annotation: Annotation) -> Iterator[tuple[str, bytes]]:
    """Where masks overlap, the smaller one is on top."""
    check_ids(annotation.rows.ids)
    palette = _palette()
    for frame, rows in annotation.rows.where(annotation.rows.table["state"] != State.UNTRACKED).by_frame():
        pixels = np.zeros(annotation.size[::-1], np.uint8)
        masks = {row.id: mask for row in rows if not row.lost and (mask := row.mask)}
        for target, mask in sorted(masks.items(), key=lambda each: -each[1].area):
            pixels[mask.window][mask.pixels] = target + 1
        image = Image.fromarray(pixels)
        image.putpalette(palette)
        texts = PngImagePlugin.PngInfo()
        texts.add_text(
            _LABELS, json.dumps({each: annotation.labels[each] for each in masks if each in annotation.labels})
        )
        file = io.BytesIO()
        image.save(file, "PNG", pnginfo=texts, compress_level=3)
        yield f"{stem(annotation.footage.frame_name(frame))}.png", file.getvalue()


def mask_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*.[pP][nN][gG]") if not path.name.startswith("."))


def read_mask_picture(path: Path) -> tuple[Array, dict[int, str]]:
    """The pixels' values and the labels. A mask in black and white is one target."""
    try:
        with Image.open(path) as image:
            labels = msgspec.json.decode(image.info.get(_LABELS, "{}"), type=dict[int, str])
            pixels = np.array(image)
            has_palette = image.mode == "P"
    except OSError, SyntaxError, msgspec.DecodeError, Image.DecompressionBombError:
        raise InputError(f"{path} is not a readable picture") from None
    if pixels.ndim == 3:
        if pixels.shape[2] > 2 and np.ptp(pixels[..., :3], axis=2).any():
            raise InputError(f"{path} is in colour, but a mask has a palette or grey values that are the targets' ids")
        pixels = pixels[..., 0]
    if pixels.dtype == np.uint8 and pixels.max() == VOID:
        void = pixels == VOID
        only_white = not has_palette and not pixels[~void].any()
        pixels[void] = 1 if only_white else 0
    return pixels, labels


def read_masks(folder: Path, footage: Footage) -> Annotation:
    frames = find_frames((path.name for path in mask_files(folder)), footage, folder)
    collector = Collector(folder, footage, "frame")
    for name, frame in frames.items():
        pixels, labels = read_mask_picture(folder / name)
        scale_to_shown((pixels.shape[1], pixels.shape[0]), footage, folder / name)
        for value in map(int, np.unique(pixels[pixels > 0])):
            mask = resized(Mask.from_array(pixels == value), footage.size)
            if mask.box:
                collector.add(
                    Entry(frame, frame, value - 1, mask.box, labels.get(value - 1, ""), rle=encode_mask(mask))
                )
    return collector.finish(empty_frames=frames.values())
