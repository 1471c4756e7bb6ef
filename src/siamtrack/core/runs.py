"""Runs of true values in a row of flags."""

from collections.abc import Iterator

import numpy as np

from siamtrack.core.geometry import Array


def run_edges(flags: Array) -> Array:
    """Where each run starts and stops, in turn. A stop is one past the run's last place."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False))


def true_runs(flags: Array) -> Iterator[slice]:
    edges = run_edges(flags).tolist()
    return map(slice, edges[::2], edges[1::2], strict=True)
