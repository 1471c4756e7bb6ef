"""Run a tracker on many sequences, here or on a pool."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from concurrent.futures import Executor
from functools import partial
from typing import Any, TypeVar

import cv2

from siamtrack.core.errors import InputError, RunError, reason
from siamtrack.core.pool import as_finished
from siamtrack.datasets.sequence import Sequence
from siamtrack.evaluation.protocols.standard import run_job
from siamtrack.evaluation.trackers.factories import TrackerFactory

K = TypeVar("K", bound=Hashable)
Job = tuple[TrackerFactory, Sequence] | tuple[TrackerFactory, Sequence, Sequence]


def _work(work: Callable[..., Any], factory: TrackerFactory, sequence: Sequence, *more: Sequence) -> Any:
    cv2.setNumThreads(1)  # jobs run side by side, one to a core
    try:
        return work(factory, sequence, *more)
    except InputError as error:
        raise InputError(f"{factory.name} on {sequence.name}: {error}") from None
    except cv2.error as error:
        raise RunError(f"{factory.name} on {sequence.name}: {reason(error)}") from None


def run_jobs(
    pool: Executor | None, jobs: Mapping[K, Job], work: Callable[..., Any] | None = None
) -> Iterator[tuple[K, Any]]:
    """What `work` gives for each job. By default that is a run under the sequence's protocol."""
    longest_first = dict(sorted(jobs.items(), key=lambda item: -len(item[1][1].boxes))) if pool else jobs
    return as_finished(pool, partial(_work, work or run_job), longest_first)
