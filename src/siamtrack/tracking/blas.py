"""Keep NumPy's linear algebra on one thread while a target is tracked.

The matrices are too small to gain from more, idle BLAS threads spin on the cores that the network needs, and sums
that are shared out differently give different boxes.
"""

import threading
from typing import Any

from threadpoolctl import ThreadpoolController


class _OneThread:
    """The limit is one for the whole process, so it is lifted only when the last thread leaves."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._inside = 0
        self._controller: Any = None
        self._limit: Any = None

    def __enter__(self) -> None:
        with self._lock:
            self._controller = self._controller or ThreadpoolController().select(user_api="blas")
            if self._inside == 0:
                self._limit = self._controller.limit(limits=1)
            self._inside += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._inside -= 1
            if self._inside == 0:
                self._limit.restore_original_limits()


one_thread = _OneThread()
