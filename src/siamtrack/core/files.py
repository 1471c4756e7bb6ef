"""Write files without ever damaging what is already there."""

import hashlib
import itertools
import os
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from siamtrack.core.errors import InputError

Rename = Callable[[Path], Path]
Content = bytes | str | Iterable[str]  # a long text may come in pieces
_LONGEST_STEM = 228  # bytes, so that a partial name fits a file system's 255
_FIGURES = ".png", ".pdf", ".svg"


def is_special(path: Path) -> bool:
    """Whether it is a pipe or a device."""
    return path.exists() and not path.is_file() and not path.is_dir()


def content_signature(paths: Sequence[Path]) -> str:
    """Tells footage apart by its files' sizes and a sample of their bytes. Moving or touching it changes nothing."""
    digest = hashlib.sha256(repr([path.stat().st_size for path in paths]).encode())
    for path in paths[:: len(paths) // 8 + 1]:
        with path.open("rb") as file:
            size = file.seek(0, os.SEEK_END)
            for start in range(0, size, size // 16 + 1):
                file.seek(start)
                digest.update(file.read(2**14))
    return digest.hexdigest()[:32]


@contextmanager
def replacing(path: Path, rename: Rename | None = None) -> Iterator[Path]:
    """Yield a scratch path that replaces `path`, or what `rename` makes of it then, if the block succeeds."""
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
        scratch.replace(rename(path).resolve() if rename else target)
    finally:
        scratch.unlink(missing_ok=True)


def as_bytes(content: Content) -> Iterator[bytes]:
    if isinstance(content, bytes):
        yield content
        return
    pieces = iter([content] if isinstance(content, str) else content)
    while some := list(itertools.islice(pieces, 1000)):
        yield "".join(some).encode()


def write_file(path: Path, content: Content) -> None:
    with replacing(path) as scratch, scratch.open("wb") as file:
        file.writelines(as_bytes(content))


def _unused(name: Callable[[str], Path]) -> Path:
    """The first of name(""), name("-2") and so on that does not exist."""
    names = (name("" if number == 1 else f"-{number}") for number in itertools.count(1))
    return next(each for each in names if not os.path.lexists(each))


def fresh_folder(path: Path) -> Path:
    """Make the folder `path`, or `path-2` and so on if that exists."""
    folder = _unused(lambda number: path.with_name(path.name + number))
    folder.mkdir()
    return folder


def partial_name(path: Path) -> Path:
    """Where an incomplete `boxes.csv` goes: `boxes.partial.csv`, or if that is taken `boxes.partial-2.csv`."""
    if is_special(path):
        return path
    named = path if path.name.strip(".") else path.resolve()
    stem = os.fsencode(named.stem)[:_LONGEST_STEM].decode(errors="ignore")
    return _unused(lambda number: named.with_name(f"{stem}.partial{number}{named.suffix}"))


def check_writable(path: Path) -> None:
    nearest = next(each for each in path.resolve().parents if each.exists())
    special = path.exists() and not path.is_file()
    if not special and not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise InputError(f"cannot write {path}: {nearest} is not a folder that may be written to")


def check_figure_name(path: Path) -> None:
    if path.suffix.lower() not in _FIGURES:
        raise InputError(f"{path}: a figure's name must end in {', '.join(_FIGURES)}")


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
