"""Let trackers be copied and pickled, though their loaded networks cannot."""

from typing import Any


class Reloadable:
    """Something that never changes once it is loaded. A copy shares it, and a pickle loads it again."""

    _arguments: tuple[Any, ...]

    def __new__(cls, *arguments: Any) -> Any:
        self = super().__new__(cls)
        self._arguments = arguments
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._arguments

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        return self
