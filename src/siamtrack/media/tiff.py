"""Read TIFF files as microscopes and thermal cameras write them: by their axes, with the interval that they state."""

import io
import logging
import math
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile
from tifffile import PHOTOMETRIC

from siamtrack.core.errors import InputError, reason
from siamtrack.core.geometry import Array
from siamtrack.imaging.picture import check_size
from siamtrack.media.stills import ORIENTATION, upright

logger = logging.getLogger(__name__)
_SECONDS = {"ns": 1e-9, "us": 1e-6, "\u00b5s": 1e-6, "ms": 1e-3, "msec": 1e-3, "min": 60, "h": 3600, "hr": 3600}
_SECONDS |= {"s": 1, "sec": 1, "second": 1, "minute": 60, "hour": 3600, "d": 86400, "day": 86400}
_PLAIN = "generic", "uniform"  # kinds of series that tifffile makes up where a file describes none


@contextmanager
def _readable(origin: object) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # tifffile and each of its codecs have errors of their own
        raise InputError(f"{origin} is not a readable picture: {reason(error)}") from None


def _shown(array: Array, page: Any) -> Array:
    """A page's samples as upright grey or RGB."""
    array = array.reshape(page.shaped)[:, 0]  # separate samples, height, width, interleaved samples
    array = np.moveaxis(array[..., 0], 0, -1) if len(array) > 1 else array[0]
    if array.dtype == bool:
        array = array * np.uint8(255)
    elif page.bitspersample < 8 and page.photometric != PHOTOMETRIC.PALETTE:
        array = array * np.uint8(255 // (2**page.bitspersample - 1))
    if page.photometric == PHOTOMETRIC.PALETTE:
        palette = page.colormap.T
        array = (palette >> 8 if palette.max() > 255 else palette).astype(np.uint8)[array[..., 0]]
    elif page.photometric == PHOTOMETRIC.SEPARATED:  # cyan, magenta, yellow and black
        most = np.iinfo(array.dtype).max
        array = ((most - array[..., :3]) * (1 - array[..., 3:4] / most)).astype(array.dtype)
    elif page.photometric == PHOTOMETRIC.MINISWHITE:
        array = -array if array.dtype.kind == "f" else ~array
    elif page.photometric == PHOTOMETRIC.YCBCR and page.compression not in (6, 7):  # JPEG's decoder gives RGB
        import PIL.Image

        array = np.asarray(PIL.Image.frombytes("YCbCr", array.shape[1::-1], array.tobytes()).convert("RGB"))
    array = array[..., :3] if array.shape[2] >= 3 else array[..., 0]
    return upright(array, page.tags.valueof(ORIENTATION, 1))


def _read_page(page: Any, origin: object) -> Array:
    check_size(page.keyframe.imagewidth, page.keyframe.imagelength, origin)
    return _shown(page.asarray(), page.keyframe)


def _is_frame(page: Any) -> bool:
    """Whether a page is no thumbnail or mask of another."""
    return not page.keyframe.is_reduced and not page.keyframe.is_mask


def decode_tiff(data: bytes, origin: object, single: bool) -> Array:
    """The first page, which with `single` must be the only one."""
    with _readable(origin), tifffile.TiffFile(io.BytesIO(data)) as file:
        if single and any(map(_is_frame, file.pages[1:])):
            raise InputError(f"{origin} has several pages, but the first file in its folder has one")
        return _read_page(file.pages.first, origin)


def _seconds(value: object, unit: object) -> float | None:
    name = str(unit).lower()
    factor = _SECONDS.get(name) or _SECONDS.get(name.removesuffix("s"))
    try:
        seconds = float(str(value)) * (factor or math.nan)
    except ValueError:
        return None
    return seconds if 0 < seconds < math.inf else None


def _ome_interval(text: str) -> float | None:
    pixels = ElementTree.fromstring(text).find(".//{*}Pixels")
    if pixels is None:
        return None
    stated = _seconds(pixels.get("TimeIncrement"), pixels.get("TimeIncrementUnit", "s"))
    planes = [plane for plane in pixels.iterfind("{*}Plane") if plane.get("DeltaT") is not None]
    starts = {int(plane.attrib["TheT"]): float(plane.attrib["DeltaT"]) for plane in reversed(planes)}
    if stated or len(starts) < 2:
        return stated
    first, last = min(starts), max(starts)
    return _seconds((starts[last] - starts[first]) / (last - first), planes[0].get("DeltaTUnit", "s"))


def _interval(file: Any) -> float | None:
    """Seconds from one frame to the next, if the file states them."""
    if file.is_ome:
        return _ome_interval(file.ome_metadata)
    if file.is_lsm:
        return _seconds(file.lsm_metadata.get("TimeIntervall"), "s")
    stated = file.imagej_metadata or {}
    interval = _seconds(stated.get("finterval"), stated.get("tunit", "s"))
    rate = _seconds(stated.get("fps"), "s")
    return interval or (1 / rate if rate else None)


def _described_series(file: Any) -> Any:
    """The series of pages whose axes the file describes. None if it is only a sequence of pages."""
    if file.is_shaped and not file.is_ome and not file.is_imagej:
        # A file that was written frame by frame describes each page as a series of its own.
        first = file.pages.first
        if len(file.pages) > 1 and file.pages[1].description and first.shaped_description:
            return None
    series = file.series[0]
    if series.kind in _PLAIN or (series.kind == "shaped" and len(file.series) > 1):
        return None
    if len(file.series) > 1:
        logger.warning("%s holds %d series of pictures, and only the first is read", file.filename, len(file.series))
    return series


def _arrange(series: Any, alone: bool) -> Array:
    """The numbers of a series' pages, as frames x channels x slices."""
    sizes = dict(enumerate(series.shape))
    axes = series.axes
    count = series.size // series.keyframe.size
    while math.prod(sizes.values()) > count:  # the last axes lie within a page
        sizes.popitem()
    axes = axes[: len(sizes)]
    numbers = np.arange(count).reshape(*sizes.values(), 1, 1)
    others = [place for place, axis in enumerate(axes) if axis != "C"]
    if "T" in axes:
        time = axes.index("T")
    elif not alone and (not others or series.kind == "ome"):  # one moment of a recording that has a file for each
        time = -2
    else:  # programs call the frames of a plain stack slices, or nothing, or even channels
        time = next(iter(others), 0)
    channel = axes.index("C") if "C" in axes and axes.index("C") != time else -1
    numbers = np.moveaxis(numbers, (time, channel), (0, 1))
    return numbers.reshape(*numbers.shape[:2], -1)


class TiffStack:
    """The frames of one TIFF file. It is open only while one is read, and any thread may read."""

    def __init__(self, path: Path, alone: bool = True) -> None:
        """Unless it is `alone`, the file is one of several in a recording."""
        self.path = path
        self._lock = threading.Lock()
        with _readable(path), tifffile.TiffFile(path) as file:
            self._series = _described_series(file)
            self.interval = _interval(file)
            if self._series is None:
                pages: list[Any] = [file.pages.get(number) for number in range(len(file.pages))]
                self._pages = pages
                whole = [number for number, page in enumerate(pages) if _is_frame(page)]
                self.layout = np.array(whole or range(len(pages))).reshape(-1, 1, 1)
            else:
                self._pages = list(self._series)
                self.layout = _arrange(self._series, alone)
            self.page_count = len(file.pages)
        # The metadata of one file may describe a recording that goes on in others.
        self.files = {Path(page.parent.filehandle.path).resolve() for page in self._first_pages()}

    def _first_pages(self) -> list[Any]:
        """One page of each file."""
        return list({id(page.parent): page for page in self._pages if page is not None}.values())

    def __len__(self) -> int:
        return len(self.layout)

    def origin(self, number: int) -> str:
        """What to call a frame in a message."""
        return f"{self.path}, page {self.layout[number, 0, 0] + 1},"

    def _read(self, number: int, origin: str) -> Array:
        unlisted = number >= len(self._pages)  # ImageJ lists only the first page of a file over 4 GB
        page = self._pages[0 if unlisted else number]
        if page is None:
            raise InputError(f"{origin} is missing")
        with closing(page.parent.filehandle) as handle:
            handle.open()
            if not unlisted:
                return _read_page(page, origin)
            kind = page.parent.byteorder + page.dtype.char
            return _shown(handle.read_array(kind, page.size, self._series.dataoffset + number * page.nbytes), page)

    def channels(self, number: int) -> list[Array]:
        """Each channel of a frame. Of several slices, each pixel takes the brightest."""
        origin = self.origin(number)
        with self._lock, _readable(origin):
            slices = ([self._read(page, origin) for page in pages] for pages in self.layout[number].tolist())
            return [np.maximum.reduce(each) for each in slices]
