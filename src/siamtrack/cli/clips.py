"""The options for clips and motion, which every command that writes results shares."""

from dataclasses import fields
from typing import Any

import click

from siamtrack.annotation.clips import MediaOutputs, parse_aspect, parse_size
from siamtrack.cli import options
from siamtrack.motion.scale import Scale

_PARSERS = {"aspect": parse_aspect, "stabilise_size": parse_size, "scale": Scale.parse}
# The outputs that each setting applies to.
_NEEDS = {
    "blur_margin": ["blur"],
    "blur_shape": ["blur"],
    "blur_lost": ["blur"],
    "aspect": ["reframe"],
    "stabilise_size": ["stabilise"],
    "scale": ["motion", "plot"],
    "smooth": ["motion", "plot"],
    "moving_camera": ["motion", "plot"],
}


def _output(*names: str, help: str) -> options.Decorator:
    return click.option(*names, type=options.PATH, metavar="FILE", help=help)


media_options = options.together(
    _output("--render", help="Also write a preview video with the boxes drawn in."),
    _output("--blur", help="Also write a video with the targets hidden, and a list of what to review."),
    click.option("--blur-margin", type=float, help="Round a target, as a share of its size.  [default: 0.2]"),
    click.option("--blur-shape", type=click.Choice(["mask", "box"]), help="[default: mask, where there is one]"),
    click.option(
        "--blur-lost", type=click.Choice(["frame", "near"]), help="What to hide while lost.  [default: frame]"
    ),
    _output("--reframe", help="Also write a video of another shape that pans after the target."),
    click.option("--aspect", metavar="W:H", help="The reframed video's shape.  [default: 9:16]"),
    _output("--stabilise", "--stabilize", help="Also write a clip that holds the target in its middle."),
    click.option("--stabilise-size", "--stabilize-size", metavar="WxH", help="[default: 480x480]"),
    _output("--motion", help="Also write a CSV of position, velocity, acceleration and distance."),
    _output("--plot", help="Also draw the path, speed, distance and score as PNG, PDF or SVG."),
    click.option("--scale", metavar="120px=1.5m", help="A known length, for motion in real units."),
    click.option("--smooth", type=int, metavar="FRAMES", help="Over which motion is smoothed.  [default: 9]"),
    click.option("--moving-camera", is_flag=True, default=None, help="Take the camera's movement out of the motion."),
)


def take_media(values: dict[str, Any]) -> MediaOutputs:
    """Remove these options from a command's values."""
    taken = {field.name: values.pop(field.name) for field in fields(MediaOutputs)}
    given = {name: value for name, value in taken.items() if value is not None and value is not False}
    for name, outputs in _NEEDS.items():
        if name in given and not given.keys() & outputs:
            raise click.UsageError(f"--{name.replace('_', '-')} needs --{' or --'.join(outputs)}")
    for name in given.keys() & _PARSERS:
        given[name] = _PARSERS[name](given[name])
    return MediaOutputs(**given)
