"""The `siamtrack` command. Each subcommand reads its options and calls the library."""

import logging
import sys
from importlib import import_module
from typing import NoReturn

import click

from siamtrack.errors import InputError, RunError

# The module of each command. They load on demand, so that tracking does not wait for evaluation's imports.
_COMMANDS = {
    "track": "tracking",
    "demo": "tracking",
    "train": "training",
    "eval": "evaluation",
    "score": "evaluation",
    "tune": "evaluation",
    "submit": "evaluation",
    "ablate": "training",
    "heatmaps": "tracking",
    "trax": "tracking",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        return getattr(import_module(f"{__name__}.{_COMMANDS[name]}"), f"{name}_command") if name in _COMMANDS else None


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
    logger.handlers, logger.propagate = [logging.StreamHandler()], False
    logger.setLevel(logging.INFO)
    try:
        _siamtrack.main(arguments, "siamtrack", standalone_mode=False)
    except click.ClickException as error:
        _fail(error.format_message(), 2)
    except InputError as error:
        _fail(error, 2)
    except RunError as error:
        _fail(error, 1)
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else error, 2 if error.filename else 1)
    except click.Abort:
        _fail("interrupted", 130)
