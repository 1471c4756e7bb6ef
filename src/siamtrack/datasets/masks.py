"""A video's masks as pictures of target numbers: a `.npz` file, or a folder of palette PNGs as DAVIS has them."""

import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from siamtrack.core.errors import InputError, reason
from siamtrack.core.files import replacing
from siamtrack.core.geometry import Array
from siamtrack.core.masks import Mask
from siamtrack.formats.davis import read_mask_picture
from siamtrack.formats.rle import decode_mask
from siamtrack.media.folders import list_files

_MEMBER = "masks.npy"  # frames x height x width


def _read_archive(path: Path) -> Iterator[Array]:
    """A frame at a time, since the whole array of a long video does not fit in memory."""
    try:
        with zipfile.ZipFile(path) as archive, archive.open(_MEMBER) as file:
            np.lib.format.read_magic(file)
            shape, by_column, dtype = np.lib.format.read_array_header_1_0(file)
            if len(shape) != 3 or dtype.kind not in "biuf":
                raise ValueError(f"its array is {dtype} of shape {shape}")
            if by_column:  # its frames are interleaved
                file.seek(0)
                yield from np.lib.format.read_array(file)
                return
            frames, height, width = shape
            for _ in range(frames):
                yield np.frombuffer(file.read(height * width * dtype.itemsize), dtype).reshape(height, width)
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError) as error:
        raise InputError(f"{path} must hold an array 'masks' of frames x height x width: {reason(error)}") from None


def read_target_numbers(path: Path) -> Iterator[Array]:
    """For each frame, the number of the target at each pixel. The background is 0."""
    if path.is_dir():
        return (read_mask_picture(file)[0] for file in list_files(path, {".png"}))
    return _read_archive(path)


@dataclass(frozen=True)
class MaskSource:
    """Where one target's masks are stored."""

    path: Path
    target: int | None = None  # its number. None takes all that is not background

    def read(self) -> list[Mask]:
        frames = read_target_numbers(self.path)
        return [Mask.from_array(each != 0 if self.target is None else each == self.target) for each in frames]


@dataclass(frozen=True)
class EncodedMasks:
    """One target's masks, as an annotation held them."""

    path: Path
    by_frame: dict[int, str]
    frames: int
    size: tuple[int, int]

    def read(self) -> list[Mask]:
        return [decode_mask(self.by_frame.get(frame, "")) or Mask.empty(self.size) for frame in range(self.frames)]


def write_masks(path: Path, masks: list[Mask]) -> None:
    """Write one target's masks as a `.npz` file."""
    width, height = masks[0].size
    header = {"descr": "|u1", "fortran_order": False, "shape": (len(masks), height, width)}
    with (
        replacing(path) as scratch,
        zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED, compresslevel=3) as archive,
        archive.open(_MEMBER, "w", force_zip64=True) as file,
    ):
        np.lib.format.write_array_header_1_0(file, header)
        for mask in masks:
            file.write(mask.to_array().tobytes())
