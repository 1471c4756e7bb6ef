"""How a video codes its colours, and how HDR is shown in an ordinary picture. The numbers are those of ITU-T H.273."""

from functools import cache
from typing import NamedTuple

import av
import numpy as np

from siamtrack.core.errors import InputError
from siamtrack.core.geometry import Array, Image

BT709 = 1
UNSPECIFIED = 2
BT601 = 6
PQ = 16
HLG = 18
LIMITED_RANGE = 1
FULL_RANGE = 2
# The weights of red and of blue in brightness, for each matrix that can be read.
_WEIGHTS = {1: (0.2126, 0.0722), 4: (0.3, 0.11), 5: (0.299, 0.114), 6: (0.299, 0.114), 7: (0.212, 0.087)}
_WEIGHTS[9] = 0.2627, 0.0593
_UNREADABLE = {8: "YCgCo", 10: "BT.2020 with constant luminance", 11: "SMPTE 2085", 14: "ICtCp", 15: "IPT"}
_WHITE_NITS = 203  # of paper in HDR, by ITU-R BT.2408
_KNEE = 0.7  # of white. Brighter light is compressed into the range that is left
_BT2020_TO_BT709 = np.array([[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]])
_P3_TO_BT709 = np.array([[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0983]])
_BT2020_LUMA = np.array([0.2627, 0.678, 0.0593], np.float32)
_P3 = 12
_BAND = 16  # rows at a time, which stay in the processor's cache


class ColourTags(NamedTuple):
    matrix: int = BT601
    full_range: bool = False
    primaries: int = UNSPECIFIED
    transfer: int = UNSPECIFIED

    @classmethod
    def of(cls, frame: av.VideoFrame, origin: object) -> ColourTags:
        """As players read them: an untagged frame is BT.709 if it is HD, and BT.601 if it is smaller."""
        matrix = frame.colorspace
        is_yuv = not frame.format.is_rgb and len(frame.format.components) >= 3
        if is_yuv and matrix > 3 and matrix not in _WEIGHTS:
            name = _UNREADABLE.get(matrix, f"number {matrix}")
            raise InputError(f"{origin} has a colour space that cannot be read ({name}): convert it to BT.709")
        if matrix not in _WEIGHTS:
            is_hd = max(frame.width, frame.height) >= 1280 or min(frame.width, frame.height) > 576
            matrix = BT709 if is_hd else BT601
        full_range = is_yuv and (frame.color_range == FULL_RANGE or frame.format.name.startswith("yuvj"))
        return cls(matrix, full_range, frame.color_primaries, frame.color_trc)

    @property
    def is_hdr(self) -> bool:
        return self.transfer in (PQ, HLG)

    @property
    def range(self) -> int:
        return FULL_RANGE if self.full_range else LIMITED_RANGE


@cache
def yuv_to_rgb(tags: ColourTags) -> Array:
    """The 3x4 map from eight bits of Y, U and V, and 1, to RGB."""
    red, blue = _WEIGHTS[tags.matrix]
    green = 1 - red - blue
    mix = np.array([[1, 0, 1 - red], [1, -blue * (1 - blue) / green, -red * (1 - red) / green], [1, 1 - blue, 0]])
    mix *= [1, 2, 2] if tags.full_range else [255 / 219, 510 / 224, 510 / 224]
    black = 0 if tags.full_range else 16
    return np.column_stack([mix, -mix @ [black, 128, 128]])


def rgb_to_yuv(tags: ColourTags, colour: tuple[float, ...]) -> list[int]:
    """One colour, in eight bits."""
    matrix = yuv_to_rgb(tags)
    values = np.linalg.solve(matrix[:, :3], colour - matrix[:, 3])
    return np.clip(np.rint(values), 0, 255).astype(int).tolist()


def white_level(tags: ColourTags) -> float:
    """The share of the signal's range at which white paper lies, and so what is drawn on a picture."""
    return {PQ: 0.58, HLG: 0.75}.get(tags.transfer, 1.0)


@cache
def _linear(transfer: int) -> Array:
    """For each of 256 levels, the light by ITU-R BT.2100: in nits for PQ, and from 0 to 1 in the scene for HLG."""
    signal = np.linspace(0, 1, 256)
    if transfer == PQ:
        root = signal ** (1 / 78.84375)
        light = 10_000 * (np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)) ** (1 / 0.1593017578125)
    else:
        light = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
    return light.astype(np.float32)


def _tone_map_band(image: Image, tags: ColourTags) -> Array:
    light = _linear(tags.transfer).take(image).reshape(-1, 3)
    if tags.transfer == HLG:  # as a display of 1,000 nits shows it
        light *= 1000 * (light @ _BT2020_LUMA)[:, None] ** 0.2
    to_bt709 = {BT709: np.eye(3), _P3: _P3_TO_BT709}.get(tags.primaries, _BT2020_TO_BT709)
    light = np.maximum(light @ (to_bt709.T / _WHITE_NITS).astype(np.float32), 0)
    excess = np.maximum(light - _KNEE, 0)
    shown = np.minimum(light, _KNEE) + (1 - _KNEE) * excess / (1 - _KNEE + excess)
    return np.rint(255 * shown ** (1 / 2.4)).reshape(image.shape)


def tone_map(image: Image, tags: ColourTags) -> Image:
    """An ordinary BT.709 picture from the RGB signals of a PQ or an HLG one."""
    mapped = np.empty(image.shape, np.uint8)
    for top in range(0, len(image), _BAND):
        mapped[top : top + _BAND] = _tone_map_band(image[top : top + _BAND], tags)
    return mapped
