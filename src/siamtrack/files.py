"""Write files without ever damaging what is already there."""

import itertools
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from siamtrack.errors import InputError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` if the block succeeds."""
    if path.exists() and not path.is_file():  # a pipe or a device is written to, not replaced
        yield path
        return
    target = path.resolve()
    scratch = target.with_name(f".{uuid.uuid4().hex[:12]}.partial{path.suffix}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        scratch.touch()
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    try:
        if target.exists():
            shutil.copymode(target, scratch)  # a private file stays private
        yield scratch
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def write_file(path: Path, content: str | bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content.encode() if isinstance(content, str) else content)


def fresh_folder(path: Path) -> Path:
    """Make the folder `path`, or `path-2` and so on if that exists."""
    names = (path if number == 1 else path.with_name(f"{path.name}-{number}") for number in itertools.count(1))
    folder = next(name for name in names if not name.exists())
    folder.mkdir()
    return folder


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path]) -> None:
    """Refuse outputs that are folders, inputs or each other, by whatever name or link."""

    def identity(path: Path) -> object:
        return (status.st_dev, status.st_ino) if (status := path.exists() and path.stat()) else path.resolve()

    taken = {identity(path): "an input" for path in inputs}
    for path in filter(None, outputs):
        if path.is_dir():
            raise InputError(f"the output {path} is a folder")
        if (key := identity(path)) in taken:
            raise InputError(f"the output {path} is also {taken[key]}")
        taken[key] = "another output"
