"""The models that the page can choose. Each is loaded once, when it is first wanted."""

import copy
import threading
from pathlib import Path
from typing import Any

from siamtrack.core.errors import InputError
from siamtrack.tracker import MultiTracker
from siamtrack.zoo import find_model

OUTLINING = "large"
_SHIPPED = {"nano": "nano: fastest", "base": "base", OUTLINING: "large: best boxes and masks"}


class Models:
    """`model` is the command's. Its `weights` and `settings` apply to it alone, and the other options to all."""

    def __init__(
        self, model: str, weights: str | None = None, settings: Path | None = None, fixed: bool = False, **options: Any
    ) -> None:
        found = find_model(model, weights, settings)
        is_shipped = model.lower() in _SHIPPED or found.name not in _SHIPPED
        self.default = found.name if is_shipped else model
        self._found = {self.default: found}
        self._fixed = fixed or bool(weights or settings)  # whether it comes before the one that a project remembers
        self._options = options
        self._loaded: dict[tuple[str, bool], MultiTracker] = {}  # by name, and whether it gives masks
        self._loading = {name: threading.Lock() for name in self.titles}

    @property
    def titles(self) -> dict[str, str]:
        return {**_SHIPPED, self.default: _SHIPPED.get(self.default, self.default)}

    def first_choice(self, remembered: str) -> str:
        return remembered if remembered in self.titles and not self._fixed else self.default

    def check(self, name: str) -> None:
        if name not in self.titles:
            raise InputError(f"there is no model {name!r}")

    def is_loaded(self, name: str) -> bool:
        return any(loaded == name for loaded, _ in list(self._loaded))

    def tracker(self, name: str, outlined: bool = False) -> MultiTracker:
        """One with no targets, which shares its weights. A segmenter gives masks, and so do others if `outlined`."""
        self.check(name)
        model = self._found.get(name) or find_model(name)
        masks = bool(model.spec.segmenter) or (outlined and model.spec.gives_masks)
        with self._loading[name]:
            if (name, masks) not in self._loaded:
                self._loaded[name, masks] = MultiTracker(model, masks=masks, **self._options)
        tracker = copy.copy(self._loaded[name, masks])
        tracker.clear()
        return tracker
