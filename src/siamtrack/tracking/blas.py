"""Keep NumPy's linear algebra on one thread while any target is tracked.

The matrices are too small to gain from more, idle BLAS threads spin on the cores that the network needs, and sums that
are split between threads round differently.
"""

import threading
from contextlib import ContextDecorator
from functools import cached_property
from typing import Any

from threadpoolctl import ThreadpoolController


class _OneThread(ContextDecorator):
    """The limit is one for the whole process, so the first thread in sets it and the last one out lifts it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._usual: list[int] = []

    @cached_property
    def _libraries(self) -> list[Any]:
        return ThreadpoolController().select(user_api="blas").lib_controllers

    def _set(self, counts: list[int]) -> None:
        for library, count in zip(self._libraries, counts, strict=True):
            library.set_num_threads(count)
            if hasattr(library, "clear_controlling_thread"):  # threadpoolctl 3.8 would let only this thread undo it
                library.clear_controlling_thread()

    def __enter__(self) -> None:
        with self._lock:
            self._users += 1
            if self._users == 1:
                self._usual = [library.num_threads for library in self._libraries]
                self._set([1] * len(self._usual))

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._set(self._usual)


one_thread = _OneThread()
