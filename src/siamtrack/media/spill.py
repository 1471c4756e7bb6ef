"""Keep objects in a temporary file instead of in memory."""

import pickle
from typing import IO, Any, NamedTuple

_SLACK = 256  # bytes, so that a slot also fits a like object whose numbers are longer


class Slot(NamedTuple):
    offset: int
    size: int


class _Pieces(list[memoryview]):
    """Takes a pickle in place of a file. Large arrays arrive as views, and are not copied."""

    def write(self, data: Any) -> None:
        self.append(data.raw() if isinstance(data, pickle.PickleBuffer) else memoryview(data))

    @classmethod
    def of(cls, item: object) -> _Pieces:
        pieces = cls()
        pickle.dump(item, pieces, pickle.HIGHEST_PROTOCOL)
        return pieces

    @property
    def size(self) -> int:
        return sum(piece.nbytes for piece in self)


def spilled_size(item: object) -> int:
    return _Pieces.of(item).size + _SLACK


class Spill:
    """A slot is used again once its object is taken, since overwriting a file is far cheaper than growing it."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._free: list[Slot] = []
        self._end = 0

    def put(self, item: object) -> Slot:
        pieces = _Pieces.of(item)
        if self._free and self._free[-1].size >= pieces.size:
            slot = self._free.pop()
        else:
            slot = Slot(self._end, pieces.size + _SLACK)
            self._end += slot.size
        self._file.seek(slot.offset)
        self._file.writelines(pieces)
        return slot

    def read(self, slot: Slot) -> Any:
        self._file.seek(slot.offset)
        return pickle.load(self._file)

    def take(self, slot: Slot) -> Any:
        self._free.append(slot)
        return self.read(slot)
