"""Which clips and measures of motion are asked for, and with which settings. `media_writer` writes them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from siamtrack.core.errors import InputError
from siamtrack.core.files import check_figure_name
from siamtrack.media.writing import check_video_name
from siamtrack.motion.scale import Scale

LARGEST_STABILISED = 4096  # pixels a side
LARGEST_MARGIN = 5


def parse_aspect(text: str) -> float:
    """Width over height, from `9:16`, `9x16`, `9/16` or `0.5625`."""
    found = re.fullmatch(r"\s*(\d*\.?\d+)\s*(?:[:x/]\s*(\d*\.?\d+)\s*)?", text, re.IGNORECASE)
    if not found or not float(found[2] or 1):
        raise InputError(f"an aspect is written as 9:16, got {text!r}")
    return float(found[1]) / float(found[2] or 1)


def parse_size(text: str) -> tuple[int, int]:
    """From `1280x720`, or from one number for a square."""
    found = re.fullmatch(r"\s*(\d{1,9})\s*(?:[x\u00d7,:]\s*(\d{1,9})\s*)?", text, re.IGNORECASE)
    if not found:
        raise InputError(f"a size is written as 1280x720, got {text!r}")
    return int(found[1]), int(found[2] or found[1])


def for_each_target(path: Path | None, targets: Sequence[int]) -> dict[int, Path]:
    """With several targets, each gets its id after the name."""
    if path is None:
        return {}
    several = len(targets) > 1
    return {target: path.with_stem(f"{path.stem}-{target}") if several else path for target in targets}


@dataclass(frozen=True)
class MediaOutputs:
    """It is true if any output is asked for."""

    render: Path | None = None
    blur: Path | None = None
    blur_margin: float = 0.2  # of the target's size, on each side
    blur_shape: Literal["mask", "box"] = "mask"  # a row without a mask is hidden by its box
    blur_lost: Literal["frame", "near"] = "frame"
    reframe: Path | None = None
    aspect: float = 9 / 16
    stabilise: Path | None = None
    stabilise_size: tuple[int, int] = (480, 480)
    motion: Path | None = None
    plot: Path | None = None
    scale: Scale = field(default_factory=Scale)
    smooth: int = 9  # frames
    moving_camera: bool = False  # whether its movement is taken out of the motion

    @property
    def paths(self) -> list[Path]:
        """As they were given."""
        return [path for path in (self.render, self.blur, self.reframe, self.stabilise, self.motion, self.plot) if path]

    def __bool__(self) -> bool:
        return bool(self.paths)

    @property
    def needs_all_rows(self) -> bool:
        """Only the preview can be made frame by frame, while tracking goes on."""
        return any([self.blur, self.reframe, self.stabilise, self.motion, self.plot])

    @property
    def review(self) -> Path | None:
        """The list of the blurred clip's stretches that a person should look at."""
        return self.blur.with_name(f"{self.blur.stem}.review.csv") if self.blur else None

    def files(self, targets: Sequence[int]) -> list[Path]:
        following = [
            *for_each_target(self.reframe, targets).values(),
            *for_each_target(self.stabilise, targets).values(),
        ]
        return [*filter(None, [self.render, self.blur, self.review, self.motion, self.plot]), *following]

    def check(self) -> None:
        for path in filter(None, [self.render, self.blur, self.reframe, self.stabilise]):
            check_video_name(path)
        if self.plot:
            check_figure_name(self.plot)
        if self.motion and self.motion.suffix.lower() not in (".csv", ".txt"):
            raise InputError(f"{self.motion}: motion is written as a CSV, so the name must end in .csv")
        if not 0 <= self.blur_margin <= LARGEST_MARGIN:
            raise InputError(f"a blur's margin is a share from 0 to {LARGEST_MARGIN}, got {self.blur_margin:g}")
        if not 0.1 <= self.aspect <= 10:
            raise InputError(f"an aspect is from 1:10 to 10:1, got {self.aspect:g}")
        if not all(16 <= side <= LARGEST_STABILISED and side % 2 == 0 for side in self.stabilise_size):
            size = "x".join(map(str, self.stabilise_size))
            raise InputError(f"a clip's sides are even numbers from 16 to {LARGEST_STABILISED}, got {size}")
        if self.smooth < 3 or self.smooth % 2 == 0:
            raise InputError(f"motion is smoothed over an odd number of frames from 3 on, got {self.smooth}")
