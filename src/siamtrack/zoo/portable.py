"""A model as a small description that another process, or another machine, can load and verify."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from siamtrack.core.errors import InputError
from siamtrack.zoo import SHIPPED, Model, Name, find_model


@cache
def _code() -> bytes:
    """All of siamtrack's source, since a change to it can make saved results stale too."""
    package = SHIPPED.parent
    return b"".join(path.read_bytes() for path in sorted(package.rglob("*.py")))


def _fingerprint(model: Model, device: str) -> str:
    return hashlib.sha256(f"{model.fingerprint(device)} {device}".encode() + _code()).hexdigest()


@dataclass(frozen=True)
class PortableModel:
    place: Name
    weights: Path | None
    settings: Mapping[str, Any] = field(hash=False)
    device: str
    fingerprint: str  # equal only where the boxes would be

    @classmethod
    def of(cls, model: Model, device: str) -> PortableModel:
        # A shipped model goes by name, because another machine may have installed it elsewhere.
        place = model.name if model.folder.parent == SHIPPED else model.folder.absolute()
        settings = msgspec.to_builtins(model.spec.settings)
        return cls(place, model.weights and model.weights.absolute(), settings, device, _fingerprint(model, device))

    def find(self) -> Model:
        model = find_model(self.place, self.weights, self.settings)
        if _fingerprint(model, self.device) != self.fingerprint:
            raise InputError(
                f"model {self.place}, or siamtrack itself, differs from the one that this run started with"
            )
        return model
