"""The errors that users are meant to see."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Something the user gave cannot be used. The message is one line and names the cause."""


class RunError(RuntimeError):
    """A job with good input could not be finished."""


class Interrupted(RunError):
    """The user stopped a job. The message says what was kept."""


def reason(error: Exception) -> str:
    """An error as one line."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return " ".join(str(error).split())


def listed(names: Iterable[str], most: int = 6) -> str:
    """Some names for a one-line message."""
    every = sorted(names)
    return ", ".join(every[:most]) + (f" and {len(every) - most} more" if len(every) > most else "")


def counted(count: int, one: str, many: str = "") -> str:
    """Such as "1 frame" or "2 frames"."""
    return f"{count} {one if count == 1 else many or one + 's'}"


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Turn a failed import inside the block into advice on what to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(
            f"{purpose} needs the '{extra}' extra ({error.name} is missing): "
            f"run pip install '.[{extra}]' in a clone of siamtrack"
        ) from None
