"""The command that serves the page."""

from contextlib import closing
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from siamtrack.cli import options
from siamtrack.core.errors import InputError


@click.command("ui")
@click.argument("source", type=options.PATH)
@click.option("--project", type=options.PATH, help="Where work is saved.  [default: SOURCE.siamtrack]")
@click.option("--import", "imported", type=options.PATH, help="Annotations or detections of any format to start with.")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="On 127.0.0.1. 0 picks a free one.")
@click.option("--browser/--no-browser", default=True, help="Whether to open the page.")
@options.fps
@options.tracker
def ui_command(
    source: Path,
    project: Path | None,
    imported: Path | None,
    port: int,
    browser: bool,
    fps: float | None,
    **tracker: Any,
) -> None:
    """Draw, track, correct and export boxes and masks in a local page.

    SOURCE is a video, a folder of frames, a folder of videos, or the folder of a batch's results.
    """
    from siamtrack.ui.library import Library, find_videos
    from siamtrack.ui.models import Models
    from siamtrack.ui.server import serve

    videos = find_videos(source)
    if len(videos) > 1 and (project or imported):
        raise InputError(f"--project and --import are for one video, but {source} has {len(videos)}")
    if project:
        videos = [videos[0]._replace(project=project)]
    named_model = click.get_current_context().get_parameter_source("model") != ParameterSource.DEFAULT
    models = Models(fixed=named_model, **tracker)
    models.tracker(models.default)  # so that a bad model is refused here

    def announce(address: str) -> None:
        click.echo(f"Open {address}")
        place = videos[0].project if len(videos) == 1 else f"a .siamtrack file for each video in {source}"
        click.echo(f"Work is saved in {place} as it happens. Press Ctrl-C to stop.", err=True)
        if browser:
            click.launch(address)

    with closing(Library(source.resolve().name, videos, fps, models)) as library:
        if len(videos) == 1:
            with library.session(videos[0].key) as session:
                if imported:
                    click.echo(session.import_file(imported), err=True)
        serve(library, port, announce)
