"""The command that serves the page."""

from pathlib import Path
from typing import Any

import click

from siamtrack.cli import options
from siamtrack.core.errors import needs_extra
from siamtrack.media import open_footage
from siamtrack.tracker import MultiTracker


@click.command("ui")
@click.argument("source", type=options.PATH)
@click.option("--project", type=options.PATH, help="Where work is saved.  [default: SOURCE.siamtrack]")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="On 127.0.0.1. 0 picks a free one.")
@click.option("--browser/--no-browser", default=True, help="Whether to open the page.")
@options.fps
@options.tracker
def ui_command(source: Path, project: Path | None, port: int, browser: bool, fps: float, **tracker: Any) -> None:
    """Draw, track, correct and export boxes in a local page."""
    with needs_extra("ui", "the page"):
        from siamtrack.ui.server import serve

    def announce(address: str) -> None:
        click.echo(f"Open {address}")
        click.echo(f"Work is saved in {saved} as it happens. Press Ctrl-C to stop.", err=True)
        if browser:
            click.launch(address)

    footage = open_footage(source, fps)
    saved = project or source.resolve().with_name(f"{source.resolve().name}.siamtrack")
    serve(footage, saved, MultiTracker(**tracker), port, announce)
