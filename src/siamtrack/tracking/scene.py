"""What all targets want to know of a whole frame, worked out once, if one of them asks."""

from functools import cached_property

import numpy as np

from siamtrack.core.geometry import Array
from siamtrack.core.part_settings import PredictionSettings
from siamtrack.imaging.matching import phase_correlation, phase_spectrum
from siamtrack.imaging.picture import LUMA, OVERVIEW, Picture
from siamtrack.tracking.colours import palette

_TAPER = np.outer(np.hanning(OVERVIEW[1]), np.hanning(OVERVIEW[0])).astype(np.float32) ** 0.25


class Thumbnail:
    """All that is kept of a frame once the next has come."""

    def __init__(self, picture: Picture) -> None:
        grey = picture.overview @ LUMA
        self.spectrum = phase_spectrum((grey - grey.mean()) * _TAPER)
        self.palette = palette(picture.overview[2::4, 2::4])


class Scene:
    def __init__(self, picture: Picture) -> None:
        self.picture = picture
        self._shifts: dict[Thumbnail, Array | None] = {}

    @cached_property
    def thumbnail(self) -> Thumbnail:
        return Thumbnail(self.picture)

    def shift_from(self, earlier: Thumbnail, settings: PredictionSettings) -> Array | None:
        """How far the scene has moved in pixels, or None after a cut. A change of light is no cut."""
        if earlier not in self._shifts:
            shift, peak = phase_correlation(earlier.spectrum, self.thumbnail.spectrum)
            recoloured = self.thumbnail.palette @ earlier.palette < settings.cut_colours
            least_peak = 2 * settings.cut_peak if recoloured else settings.cut_peak
            self._shifts[earlier] = None if peak < least_peak else np.divide(self.picture.size, OVERVIEW) * shift
        return self._shifts[earlier]
