"""Find where one small image lies in another."""

from functools import cache

import numpy as np

from siamtrack.core.geometry import Array

_NEAR = np.arange(-2, 3)  # the cells round a peak that refine its position


@cache
def _running_sums(length: int, window: int) -> Array:
    """A matrix whose rows each add up `window` neighbours among `length` values."""
    places = length - window + 1
    return np.tri(places, length, window - 1, np.float32) - np.tri(places, length, -1, np.float32)


@cache
def _windows(side: int, places: int) -> Array:
    """Where a row of `side` values lies in a longer one, at each of `places` offsets."""
    return np.arange(places)[:, None] + np.arange(side)


class Pattern:
    """A square grey patch, ready to be looked for in areas that are a little larger."""

    def __init__(self, patch: Array) -> None:
        centred = patch - patch.sum() / patch.size
        self.side = len(patch)
        self._unit = centred / np.sqrt(max(np.vdot(centred, centred), 1))

    def correlations(self, area: Array) -> Array:
        """The correlation coefficient at each place in a square area. It is 0 where either is flat."""
        area = area - area[0, 0]  # which keeps the sums small
        adder = _running_sums(len(area), self.side)
        sums = adder @ area @ adder.T
        energies = adder @ (area * area) @ adder.T - sums * sums / self.side**2
        # Each band of rows against each column of the patch, and then the sums along that table's diagonals.
        offsets = _windows(self.side, len(adder))
        products = self._unit.T @ area[offsets]
        cross = products[:, offsets[0], offsets].sum(2)
        return cross / np.sqrt(np.maximum(energies, 1))


def squared_differences(area: Array, patch: Array) -> Array:
    """The sum of squared differences between a patch (h, w, C) and each place in an area (H, W, C)."""
    shape = area.shape[:2]
    area = area.transpose(2, 0, 1) - np.float32(128)
    patch = patch.transpose(2, 0, 1) - np.float32(128)
    # The area's energy under the patch is one more channel, correlated with ones.
    signals = np.concatenate([area, np.square(area).sum(0, keepdims=True)])
    kernels = np.concatenate([-2 * patch, np.ones_like(patch[:1])])
    spectrum = np.fft.rfft2(signals) * np.fft.rfft2(kernels, shape).conj()
    sums = np.fft.irfft2(spectrum.sum(0), shape) + np.square(patch).sum()
    return sums[: shape[0] - patch.shape[1] + 1, : shape[1] - patch.shape[2] + 1]


def phase_spectrum(grey: Array) -> Array:
    """What `phase_correlation` needs of an image of even width."""
    spectrum = np.fft.rfft2(grey)
    return spectrum / (np.abs(spectrum) + 1e-6)


def phase_correlation(earlier: Array, later: Array) -> tuple[Array, float]:
    """The shift (x, y) from one image to another, given their phase spectra, and the mass of its peak, up to 1."""
    surface = np.fft.irfft2(later * earlier.conj())
    height, width = surface.shape
    y, x = divmod(int(surface.argmax()), width)
    near = surface.take(y + _NEAR, 0, mode="wrap").take(x + _NEAR, 1, mode="wrap")
    mass = float(near.sum())
    whole = np.array([(x + width // 2) % width - width // 2, (y + height // 2) % height - height // 2])
    fraction = np.array([near.sum(0) @ _NEAR, near.sum(1) @ _NEAR]) / max(mass, 1e-6)
    return whole + fraction, mass
