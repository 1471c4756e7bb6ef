"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from siamtrack.core.errors import InputError
from siamtrack.formats.targets import checked_label
from siamtrack.formats.text import read_names

PATH = click.Path(path_type=Path, readable=False)
COUNT = click.IntRange(min=1)
Decorator = Callable[[Any], Any]


def together(*options: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _class_names(context: click.Context, option: click.Parameter, text: str | None) -> tuple[str, ...]:
    if text is None:
        return ()
    is_file = text.lower().endswith((".txt", ".names"))
    names = tuple(checked_label(name, "--classes") for name in (read_names(Path(text)) if is_file else text.split(",")))
    if not names or not all(names) or len(set(names)) < len(names):
        raise InputError("--classes takes names that differ and are not empty")
    return names


classes = click.option(
    "--classes",
    metavar="NAMES",
    callback=_class_names,
    help="In order, with commas or as the lines of a .txt file.  [default: the labels in alphabetical order]",
)
fps = click.option("--fps", type=float, help="The rate at which the frames were taken.  [default: the source's own]")
model = click.option("--model", default="base", help="A shipped model's name, or a model's folder.")
device = click.option("--device", default="cpu", help="cpu, cuda or cuda:N.")
weights_and_settings = together(
    click.option("--weights", metavar="FILE", help="A checkpoint to use in place of the model's weights."),
    click.option("--settings", type=PATH, help="A TOML or JSON file of tracking settings, such as 'tune' writes."),
)
model_changes = together(weights_and_settings, device)
tracker = together(
    model, model_changes, click.option("--threads", type=COUNT, help="The most CPU threads.  [default: all]")
)
benchmark = click.option(
    "--benchmark", help="otb100, vot2019, uav123, lasot, got10k, nfs30, davis or videos.  [default: by the layout]"
)
pool = together(
    click.option("--workers", type=COUNT, help="Processes on this machine.  [default: one a core, or one on a GPU]"),
    click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler's workers instead."),
)
