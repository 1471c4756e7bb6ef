"""Where jobs run: in this process, on this machine's cores, or on a Dask cluster. All three are executors."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Hashable, Iterator, Mapping
from concurrent.futures import CancelledError, Executor, ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from typing import Any

from tqdm import tqdm

from siamtrack.core.errors import InputError, RunError, needs_extra
from siamtrack.core.machine import cores

MOST_WINDOWS_WORKERS = 61  # ProcessPoolExecutor refuses more


def _follow_parent() -> None:
    """Make a worker end with the process that started it, and at once on Ctrl-C."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def open_pool(
    workers: int | None = None, scheduler: str | None = None, device: str = "cpu"
) -> Iterator[Executor | None]:
    """A cluster's executor, or `workers` processes. One worker is this process, which gives None.

    The default is a worker for each core that this process may use. On a GPU it is one, since each process would
    hold a CUDA context of its own.
    """
    if workers is None:
        workers = min(cores(), MOST_WINDOWS_WORKERS) if os.name == "nt" else cores()
        if device != "cpu":
            workers = 1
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


def as_finished[K: Hashable](
    pool: Executor | None, work: Callable[..., Any], jobs: Mapping[K, tuple[Any, ...]]
) -> Iterator[tuple[K, Any]]:
    """What `work` gives for each job's arguments, once, as it finishes.

    Only the caller writes files, so a job that is run again doubles nothing.
    """
    if pool is None:
        results = ((key, work(*job)) for key, job in jobs.items())
    else:
        futures = {pool.submit(work, *job): key for key, job in jobs.items()}
        results = ((futures.pop(future), future.result()) for future in as_completed(list(futures)))
    yield from tqdm(results, total=len(jobs), unit="video", leave=False, disable=None)
