"""The `siamtrack` command. Each subcommand reads its options and calls the library."""

import logging
import signal
import sys
from importlib import import_module
from io import TextIOWrapper
from typing import NoReturn, cast

import click

from siamtrack.core.errors import InputError, Interrupted, RunError, reason

# The module of each command. They load on demand, so that tracking does not wait for evaluation's imports.
_COMMANDS = {
    "track": "tracking",
    "ui": "ui",
    "batch": "tracking",
    "convert": "tracking",
    "dataset": "dataset",
    "demo": "tracking",
    "export": "deployment",
    "bench": "deployment",
    "label": "labelling",
    "outline": "labelling",
    "train": "training",
    "eval": "evaluation",
    "score": "evaluation",
    "tune": "evaluation",
    "calibrate": "evaluation",
    "submit": "evaluation",
    "ablate": "training",
    "heatmaps": "research",
    "trax": "research",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name not in _COMMANDS:
            return None
        module = import_module(f"{__name__}.{_COMMANDS[name]}")
        return getattr(module, f"{name}_command")


@click.group(
    cls=_Commands,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(package_name="siamtrack")
@click.pass_context
def _siamtrack(context: click.Context) -> None:
    """Follow an object through a video: one box in, a box per frame out."""
    if context.invoked_subcommand is None:
        click.echo(context.get_help())


def _fail(message: object, status: int) -> NoReturn:
    click.echo(f"error: {' '.join(str(message).splitlines())}", err=True)
    sys.exit(status)


def main(arguments: list[str] | None = None) -> None:
    """Exit with 2 for bad input, 1 for a job that could not be finished, and 130 when interrupted."""
    logger = logging.getLogger("siamtrack")
    logger.handlers = [logging.StreamHandler()]
    logger.propagate = False
    logger.setLevel(logging.INFO)
    if arguments is None:  # as a program, it ends on a polite kill as it does on Ctrl-C
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        cast(TextIOWrapper, sys.stdout).reconfigure(encoding="utf-8", errors="surrogateescape")  # as its files are
    try:
        _siamtrack.main(arguments, "siamtrack", standalone_mode=False)
    except click.ClickException as error:
        _fail(error.format_message(), 2)
    except InputError as error:
        _fail(error, 2)
    except RunError as error:
        _fail(error, 130 if isinstance(error, Interrupted) else 1)
    except OSError as error:
        _fail(reason(error), 2 if error.filename else 1)
    except click.Abort:
        _fail("interrupted", 130)
