"""Masks as short text: `HEIGHTxWIDTH:COUNTS`, where the counts are COCO's compressed run lengths."""

import re

import numpy as np

from siamtrack.core.errors import InputError
from siamtrack.core.geometry import Array
from siamtrack.core.masks import Mask
from siamtrack.core.runs import run_edges

LONGEST_SIDE = 16_384
_TEXT = re.compile(r"(\d{1,5})x(\d{1,5}):([0-o]+)")


def _edges(pixels: Array) -> Array:
    """The places in a flat bool array at which a run of true values starts or has just ended."""
    return run_edges(pixels)


def _lengths(edges: Array, total: int) -> Array:
    lengths = np.diff(edges, prepend=0, append=total)
    return lengths if lengths[-1] else lengths[:-1]


def run_lengths(pixels: Array) -> Array:
    """The lengths of the runs in a flat bool array, starting with one of false values, which may be 0."""
    return _lengths(_edges(pixels), len(pixels))


def expand_runs(lengths: Array) -> Array:
    return np.repeat(np.arange(len(lengths)) % 2 == 1, lengths)


def _compress(lengths: list[int]) -> str:
    """Each length, from the fourth on less the one two before, in groups of five bits with a sixth for 'more'."""
    codes = bytearray()
    for place, length in enumerate(lengths):
        value = length - lengths[place - 2] if place > 2 else length
        while not -16 <= value < 16:
            codes.append(ord("0") + 32 + value % 32)
            value >>= 5
        codes.append(ord("0") + value % 32)
    return codes.decode()


def _decompress(counts: str) -> Array:
    codes = np.frombuffer(counts.encode(), np.uint8).astype(np.int64) - ord("0")
    ends = np.flatnonzero(codes < 32)
    sizes = np.diff(ends, prepend=-1)
    if sizes.sum() != len(codes) or sizes.max() > 7:
        raise InputError("its run lengths are damaged")
    starts = ends - sizes + 1
    shifts = 5 * (np.arange(len(codes)) - np.repeat(starts, sizes))
    lengths = np.add.reduceat((codes % 32) << shifts, starts)
    lengths -= np.where(codes[ends] >= 16, 32**sizes, 0)
    lengths[1::2] = lengths[1::2].cumsum()
    lengths[2::2] = lengths[2::2].cumsum()
    return lengths


def encode_mask(mask: Mask | None) -> str:
    """The text of a mask, which is empty if the mask is."""
    if mask is None or not mask.pixels.size:
        return ""
    width, height = mask.size
    strip = np.zeros((mask.pixels.shape[1], height), bool)  # COCO counts down the columns
    strip[:, mask.window[0]] = mask.pixels.T
    lengths = _lengths(_edges(strip.ravel()) + mask.left * height, width * height)
    return f"{height}x{width}:{_compress(lengths.tolist())}"


def mask_from_runs(lengths: Array, size: tuple[int, int]) -> Mask:
    """From COCO's run lengths in a frame of `size`."""
    width, height = size
    if not 0 < min(size) <= max(size) <= LONGEST_SIDE or lengths.sum() != width * height or lengths.min() < 0:
        raise InputError(f"its run lengths do not fill {width}x{height} pixels")
    # Only the columns that the target touches are expanded.
    lengths = lengths[: len(lengths) // 2 * 2].copy()
    if not lengths[1::2].any():
        return Mask.empty(size)
    left, lengths[0] = divmod(int(lengths[0]), height)
    strip = expand_runs(np.append(lengths, -lengths.sum() % height)).reshape(-1, height)
    return Mask.from_window(strip.T, left, 0, size)


def split_rle(text: str) -> tuple[tuple[int, int], str]:
    """The frame's width and height, and COCO's counts."""
    if not (parts := _TEXT.fullmatch(text)):
        raise InputError(f"a mask is written HEIGHTxWIDTH:COUNTS, got {text[:40]!r}")
    return (int(parts[2]), int(parts[1])), parts[3]


def decode_mask(text: str) -> Mask | None:
    if not text:
        return None
    size, counts = split_rle(text)
    return mask_from_runs(_decompress(counts), size)
