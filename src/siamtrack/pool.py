"""Where jobs run: in this process, on this machine's cores, or on a Dask cluster. All three are executors."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Hashable, Iterator, Mapping
from concurrent.futures import CancelledError, Executor, ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from typing import Any, TypeVar

import cv2
from tqdm import tqdm

from siamtrack.datasets.sequence import Sequence
from siamtrack.errors import InputError, RunError, needs_extra
from siamtrack.evaluation.entrants import Entrant
from siamtrack.evaluation.protocols import run_job

K = TypeVar("K", bound=Hashable)
Job = tuple[Entrant, Sequence] | tuple[Entrant, Sequence, Sequence]


def _follow_parent() -> None:
    """Make a worker end with the process that started it, and at once on Ctrl-C."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def open_pool(workers: int | None = None, scheduler: str | None = None) -> Iterator[Executor | None]:
    """A cluster's executor, or `workers` processes (one for each core by default). One worker is this process: None."""
    if scheduler:
        with needs_extra("cluster", "a scheduler"):
            from distributed import Client, KilledWorker
        try:
            client = Client(scheduler, timeout=10)
        except (OSError, ValueError) as error:
            raise InputError(f"no Dask scheduler answers at {scheduler}: {error}") from None
        with client:
            try:
                yield client.get_executor(pure=False)
            except (KilledWorker, CancelledError) as error:
                raise RunError(f"the cluster gave up a job, and finished results are kept: {error!r}") from None
    elif workers == 1:
        yield None
    else:
        pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _follow_parent)
        try:
            yield pool
        except BrokenProcessPool:
            raise RunError("a worker process died; finished results are kept, so run the command again") from None
        finally:
            pool.shutdown(cancel_futures=True)


def _work(work: Callable[..., Any], entrant: Entrant, sequence: Sequence, *more: Sequence) -> Any:
    cv2.setNumThreads(1)  # jobs run side by side, one to a core
    try:
        return work(entrant, sequence, *more)
    except InputError as error:
        raise InputError(f"{entrant.name} on {sequence.name}: {error}") from None
    except cv2.error as error:
        raise RunError(f"{entrant.name} on {sequence.name}: {' '.join(str(error).split())}") from None


def _finished(pool: Executor | None, jobs: Mapping[K, Job], work: Callable[..., Any]) -> Iterator[tuple[K, Any]]:
    if pool is None:
        yield from ((key, _work(work, *job)) for key, job in jobs.items())
        return
    longest_first = sorted(jobs, key=lambda key: -len(jobs[key][1].boxes))
    futures = {pool.submit(_work, work, *jobs[key]): key for key in longest_first}
    for future in as_completed(list(futures)):
        yield futures.pop(future), future.result()


def run_jobs(
    pool: Executor | None, jobs: Mapping[K, Job], work: Callable[..., Any] | None = None
) -> Iterator[tuple[K, Any]]:
    """What `work` gives for each job, once, as it finishes. By default that is a run under the sequence's protocol.

    Only the caller writes files, so a job that is run again doubles nothing.
    """
    yield from tqdm(_finished(pool, jobs, work or run_job), total=len(jobs), unit="video", leave=False, disable=None)
