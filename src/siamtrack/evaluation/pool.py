"""Where jobs run: in this process, on this machine's cores, or on a Dask cluster. All three are executors."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Hashable, Iterator, Mapping
from concurrent.futures import CancelledError, Executor, ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from typing import TypeVar

from tqdm import tqdm

from siamtrack.datasets.sequence import Sequence
from siamtrack.errors import InputError, RunError, needs_extra
from siamtrack.evaluation.entrants import Entrant
from siamtrack.evaluation.measure import Run
from siamtrack.evaluation.protocols import run_job

K = TypeVar("K", bound=Hashable)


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
        try:
            with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _follow_parent) as pool:
                yield pool
        except BrokenProcessPool:
            raise RunError("a worker process died; finished results are kept, so run the command again") from None


def _finished(pool: Executor | None, jobs: Mapping[K, tuple[Entrant, Sequence]]) -> Iterator[tuple[K, Run]]:
    if pool is None:
        yield from ((key, run_job(*job)) for key, job in jobs.items())
        return
    longest_first = sorted(jobs, key=lambda key: -len(jobs[key][1].boxes))
    futures = {pool.submit(run_job, *jobs[key]): key for key in longest_first}
    try:
        for future in as_completed(list(futures)):
            yield futures.pop(future), future.result()
    finally:
        for future in futures:
            future.cancel()


def run_jobs(pool: Executor | None, jobs: Mapping[K, tuple[Entrant, Sequence]]) -> Iterator[tuple[K, Run]]:
    """Each job's run, once, as it finishes. Only the caller writes, so a job that is run again doubles nothing."""
    yield from tqdm(_finished(pool, jobs), total=len(jobs), unit="video", leave=False, disable=None)
