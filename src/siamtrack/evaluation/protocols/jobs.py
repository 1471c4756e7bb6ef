"""Run a tracker on many sequences, here or on a pool."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from concurrent.futures import Executor
from functools import partial
from typing import Any

from siamtrack.core.errors import InputError, RunError
from siamtrack.core.pool import as_finished
from siamtrack.datasets.sequence import Sequence
from siamtrack.evaluation.trackers.factories import TrackerFactory

Job = tuple[TrackerFactory, Sequence] | tuple[TrackerFactory, Sequence, Sequence]


def _work(work: Callable[..., Any], factory: TrackerFactory, sequence: Sequence, *more: Sequence) -> Any:
    try:
        return work(factory, sequence, *more)
    except InputError as error:
        raise InputError(f"{factory.name} on {sequence.name}: {error}") from None
    except RunError as error:
        raise RunError(f"{factory.name} on {sequence.name}: {error}") from None


def run_jobs[K: Hashable](
    pool: Executor | None, jobs: Mapping[K, Job], work: Callable[..., Any]
) -> Iterator[tuple[K, Any]]:
    """What `work` gives for each job, as it finishes."""
    if pool:  # the longest go first, so that no worker is left with one at the end
        frames = {key: len(job[1].boxes) for key, job in jobs.items()}
        jobs = {key: jobs[key] for key in sorted(jobs, key=lambda key: -frames[key])}
    return as_finished(pool, partial(_work, work), jobs)
