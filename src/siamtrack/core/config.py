"""Typed groups of settings, which are checked as they are read."""

from typing import Annotated

import msgspec
from msgspec import Meta

Share = Annotated[float, Meta(ge=0, le=1)]
Weight = Annotated[float, Meta(ge=0, le=1e6)]
Positive = Annotated[float, Meta(gt=0, le=1e6)]
Count = Annotated[int, Meta(ge=1)]
Natural = Annotated[int, Meta(ge=0)]
Side = Annotated[int, Meta(ge=1, le=1024)]


class Config(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A group of settings that refuses unknown names and values out of range when it is read."""
