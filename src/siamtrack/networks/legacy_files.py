"""Read the files of PyTorch before 1.6, as the published checkpoints are. PyTorch reads those only by running them.

Such a file is five pickles: a magic number, a version, the machine, the content and the names of its storages. Each
storage then follows as its length and its values.
"""

import pickle
from collections import OrderedDict
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

_MAGIC = 0x1950A86A20F9469CFC6C
_TYPES = {
    "FloatStorage": "<f4",
    "DoubleStorage": "<f8",
    "HalfStorage": "<f2",
    "LongStorage": "<i8",
    "IntStorage": "<i4",
}


class _View(NamedTuple):
    """Stands for a tensor until its storage has been read."""

    storage: str
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class _Unpickler(pickle.Unpickler):
    """Builds nothing but containers and views."""

    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file, encoding="utf-8")
        self.types: dict[str, str] = {}  # of the storages, by their names

    def find_class(self, module: str, name: str) -> Any:
        match module, name:
            case "collections", "OrderedDict":
                return OrderedDict
            case "torch._utils", "_rebuild_tensor_v2":
                return lambda storage, offset, shape, strides, *_: _View(storage, offset, shape, strides)
            case "torch._utils", "_rebuild_parameter":
                return lambda view, *_: view
            case "torch" | "torch.cuda", _ if name in _TYPES:
                return _TYPES[name]
        raise pickle.UnpicklingError(f"{module}.{name}")

    def persistent_load(self, description: Any) -> str:
        _, kind, name, _, _, part = description
        if part or kind not in _TYPES.values():
            raise pickle.UnpicklingError("an unknown kind of storage")
        self.types[name] = kind
        return name


def _read_storage(file: IO[bytes], kind: str) -> Tensor:
    size = int.from_bytes(file.read(8), "little") * np.dtype(kind).itemsize
    return torch.from_numpy(np.frombuffer(file.read(size), kind).copy())


def _with_tensors(content: Any, storages: dict[str, Tensor]) -> Any:
    if isinstance(content, _View):
        return storages[content.storage].as_strided(content.shape, content.strides, content.offset)
    if isinstance(content, dict):
        return {key: _with_tensors(value, storages) for key, value in content.items()}
    return content


def read_legacy_file(path: Path) -> Any:
    with path.open("rb") as file:
        magic, _, _ = (_Unpickler(file).load() for _ in range(3))
        if magic != _MAGIC:
            raise pickle.UnpicklingError("not PyTorch's")
        reader = _Unpickler(file)
        content = reader.load()
        storages = {name: _read_storage(file, reader.types[name]) for name in _Unpickler(file).load()}
    return _with_tensors(content, storages)
