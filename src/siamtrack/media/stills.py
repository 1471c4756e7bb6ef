"""Decode and encode single pictures."""

import io
from typing import Any

import av
import numpy as np
import PIL.Image
from PIL.ImageFile import ImageFile

from siamtrack.core.errors import InputError
from siamtrack.core.geometry import Array, Image
from siamtrack.imaging.picture import Pictures, check_size

_FORMATS = "JPEG", "PNG", "BMP", "WEBP", "PPM", "GIF", "JPEG2000"  # not all of Pillow's, some of which run programs
_TIFF_STARTS = b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"
_DEEP_CODECS = {"image/png": "png", "image/x-portable-graymap": "pgm", "image/x-portable-pixmap": "ppm"}
_OPTIONS: dict[str, dict[str, object]] = {"PNG": {"compress_level": 1}, "WEBP": {"lossless": True, "method": 0}}
ORIENTATION = 0x112  # the number of the tag, in EXIF and in TIFF


def is_tiff(data: bytes) -> bool:
    return data.startswith(_TIFF_STARTS)


def upright(array: Array, orientation: int) -> Array:
    """Apply the value of an orientation tag."""
    if orientation in (5, 6, 7, 8):
        array = array.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        array = array[:, ::-1]
    if orientation in (3, 4, 7, 8):
        array = array[::-1]
    return array


def _is_deep(picture: ImageFile) -> bool:
    """Pillow cuts 16-bit colour to eight bits, and scales a 12-bit PGM one pixel at a time in Python."""
    if picture.format not in ("PNG", "PPM"):
        return False
    decoder, _, _, layout = picture.tile[0]
    return decoder == "ppm" or (";16" in str(layout) and picture.mode in ("RGB", "RGBA"))


def _decode_deep(data: bytes, picture: ImageFile) -> Array:
    codec = _DEEP_CODECS[picture.get_format_mimetype() or ""]
    decoder: Any = av.CodecContext.create(codec, "r")
    (frame,) = decoder.decode(av.Packet(data)) + decoder.decode(None)
    return frame.to_ndarray(format="gray16le" if picture.mode in ("L", "I") else "rgb48le")


def _decode(data: bytes, origin: object) -> Array:
    with PIL.Image.open(io.BytesIO(data), formats=_FORMATS) as picture:
        check_size(*picture.size, origin)
        if _is_deep(picture):
            array = _decode_deep(data, picture)
        elif picture.mode == "I":  # a 16-bit PGM
            array = np.asarray(picture).astype(np.uint16)
        elif picture.mode in ("L", "RGB", "I;16", "F"):
            array = np.asarray(picture)
        else:
            array = np.asarray(picture.convert("RGBA"))[..., :3]
        return upright(array, picture.getexif().get(ORIENTATION, 1))


def decode_pixels(data: bytes, origin: object, single: bool = False) -> Array:
    """Grey or RGB at the picture's own depth, upright and without alpha. `single` refuses a TIFF of several pages."""
    try:
        if is_tiff(data):
            from siamtrack.media.tiff import decode_tiff

            return decode_tiff(data, origin, single)
        return _decode(data, origin)
    except InputError:
        raise
    except OSError, ValueError, SyntaxError, EOFError, av.FFmpegError, PIL.Image.DecompressionBombError:
        raise InputError(f"{origin} is not a readable picture") from None


def decode_image(data: bytes, origin: object) -> Image:
    """Eight bits of RGB."""
    return Pictures()(decode_pixels(data, origin)).rgb()


def encode_image(image: Image, suffix: str = ".jpg", quality: int = 95) -> bytes:
    suffix = suffix.lower()
    kind = PIL.Image.registered_extensions()[suffix]
    picture = PIL.Image.fromarray(image)
    if suffix == ".pgm":
        picture = picture.convert("L")
    options = {"quality": quality} if kind == "JPEG" else _OPTIONS.get(kind, {})
    file = io.BytesIO()
    picture.save(file, kind, **options)
    return file.getvalue()
