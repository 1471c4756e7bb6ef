"""Find where one small image lies in another."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from siamtrack.core.geometry import Array

_NEAR = np.arange(-2, 3)  # the cells round a peak that refine its position


def normalised_correlation(area: Array, patch: Array) -> Array:
    """The correlation coefficient of a grey patch with each place in a slightly larger area. It is 0 on flat ones."""
    windows = sliding_window_view(area - area.mean(), patch.shape)
    rows = windows.reshape(-1, patch.size)
    centred = (patch - patch.mean()).ravel()
    sums = rows @ np.ones(patch.size, np.float32)
    energies = np.einsum("ij,ij->i", rows, rows) - sums**2 / patch.size
    norms = np.sqrt(np.maximum(energies * (centred @ centred), 1))
    return (rows @ centred / norms).reshape(windows.shape[:2])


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
