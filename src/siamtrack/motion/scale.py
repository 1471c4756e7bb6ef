"""The real size of a pixel."""

import math
import re
from typing import NamedTuple

from siamtrack.core.errors import InputError

_NUMBER = r"\s*(\d+\.?\d*(?:e[-+]?\d+)?|\.\d+)\s*"
_SCALE = re.compile(
    rf"(?:{_NUMBER}(?:px|pixels?)?|{_NUMBER},{_NUMBER},{_NUMBER},{_NUMBER})\s*={_NUMBER}([^\W\d_]+)\s*", re.I
)


class Scale(NamedTuple):
    per_pixel: float = 1.0
    unit: str = "px"

    @classmethod
    def parse(cls, text: str) -> Scale:
        """From a known length in pixels, as in `120px=1.5m`, or between two points, as in `10,20,130,20=1.5m`."""
        found = _SCALE.fullmatch(text)
        if not found:
            raise InputError(f"a scale is written as 120px=1.5m or X1,Y1,X2,Y2=1.5m, got {text!r}")
        stated, *ends, length, unit = found.groups()
        if stated:
            pixels = float(stated)
        else:
            x1, y1, x2, y2 = map(float, ends)
            pixels = math.hypot(x2 - x1, y2 - y1)
        if not (0 < pixels < math.inf and 0 < float(length) < math.inf):
            raise InputError(f"both lengths of a scale must be more than 0, got {text!r}")
        return cls(float(length) / pixels, unit)
