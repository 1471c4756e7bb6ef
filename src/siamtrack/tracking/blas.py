"""Keep NumPy's linear algebra on one thread while a target is tracked.

The matrices are too small to gain from more, and idle BLAS threads spin on the cores that the network needs.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_owner = threading.Lock()


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_thread() -> Iterator[None]:
    """The limit is one for the whole process, and only the thread that set it can lift it. Others share it."""
    if not _owner.acquire(blocking=False):
        yield
        return
    try:
        with _blas().limit(limits=1):
            yield
    finally:
        _owner.release()
