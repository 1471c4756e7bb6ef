"""Work that takes long, such as an export, on a thread of its own, with its progress and a way to cancel it."""

import os
import tempfile
import threading
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from siamtrack.annotation.results import Progress
from siamtrack.core.errors import InputError, reason

MOST_KEPT = 3  # finished jobs, whose files may still be downloading


class Outcome(NamedTuple):
    file: Path | None = None  # to download
    message: str = ""


Work = Callable[[Path, Progress], Outcome]  # is given an empty folder


class _Cancelled(Exception):
    pass


class Job:
    def __init__(self) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="siamtrack-", ignore_cleanup_errors=True)
        self.folder = Path(self._folder.name)
        self.outcome = Outcome()
        self.state = "running"
        self._share: float | None = None
        self._cancelled = False

    def _progress(self, done: int, total: int) -> None:
        if self._cancelled:
            raise _Cancelled
        self._share = done / total if total else None

    def run(self, work: Work) -> None:
        try:
            self.outcome = work(self.folder, self._progress)
            self.state = "finished"
        except _Cancelled:
            self.discard()
            self.state = "cancelled"
        except Exception as error:  # nothing above this thread could show it
            self.outcome = Outcome(message=reason(error).replace(f"{self.folder}{os.sep}", ""))
            self.discard()
            self.state = "failed"

    def cancel(self) -> None:
        self._cancelled = True

    def discard(self) -> None:
        self._folder.cleanup()

    def describe(self) -> dict[str, Any]:
        state = self.state  # first, since it is set last
        file, message = self.outcome
        return {"state": state, "share": self._share, "file": file.name if file else None, "message": message}


class Jobs:
    def __init__(self) -> None:
        self._jobs: dict[int, Job] = {}
        self._ids = count()
        self._lock = threading.Lock()

    def start(self, job: Job, work: Work) -> int:
        with self._lock:
            ended = [number for number, each in self._jobs.items() if each.state != "running"]
            for number in ended[:-MOST_KEPT]:
                self._jobs.pop(number).discard()
            number = next(self._ids)
            self._jobs[number] = job
        threading.Thread(target=job.run, args=(work,), daemon=True).start()
        return number

    def find(self, number: int) -> Job:
        if (job := self._jobs.get(number)) is None:
            raise InputError("that job is over")
        return job

    def close(self) -> None:
        with self._lock:
            for job in self._jobs.values():
                job.cancel()
                job.discard()
