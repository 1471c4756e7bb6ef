"""Facts about each benchmark that its download does not hold, and the spellings of its sequences' names."""

import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import msgspec

from siamtrack.formats.boxes import read_text


class Entry(msgspec.Struct):
    attributes: str = ""  # separated by spaces
    first_image: int | None = None
    frames: int | None = None
    size: tuple[int, int] | None = None


@cache
def catalogue(benchmark: str) -> dict[str, Entry]:
    """An entry for each sequence of the benchmark."""
    return msgspec.toml.decode(
        (Path(__file__).parent / "facts" / f"{benchmark}.toml").read_bytes(), type=dict[str, Entry]
    )


def file_name(path: Path) -> str:
    """A text file's name without its endings."""
    return re.sub(r"\.(txt|csv)(\.gz)?$", "", path.name, flags=re.IGNORECASE)


def name_key(name: str) -> str:
    """The same for all the ways that toolkits spell one sequence, such as Jogging-1, jogging_1 and Jogging.1."""
    key = re.sub(r"^(uav|nfs)_", "", re.sub(r"[-.]", "_", name.lower()))
    return "human4" if key == "human4_2" else key


def official(labels: Iterable[tuple[str, Path]], benchmark: str) -> dict[str, Path]:
    """Label files by the benchmark's own spelling of their names, in order."""
    spelling = {name_key(name): name for name in catalogue(benchmark)}
    return dict(sorted((spelling.get(name_key(name), name), path) for name, path in labels))


def loose_labels(root: Path, benchmark: str) -> dict[str, Path]:
    """Annotations without frames, as evaluation kits ship them: one folder of `<name>.txt`."""
    folders = (root / name for name in ("", "groundtruth", "anno", "annos"))
    files = (path for folder in folders for pattern in ("*.txt", "*.txt.gz") for path in folder.glob(pattern))
    found = official(((file_name(path), path) for path in files), benchmark)
    return {name: path for name, path in found.items() if name in catalogue(benchmark)}


def read_names(path: Path) -> list[str]:
    return read_text(path).split()
