"""Commands that show a tracker to researchers and their tools."""

from pathlib import Path
from typing import Any

import click

from siamtrack.cli import options
from siamtrack.core.errors import needs_extra
from siamtrack.formats.boxes import parse_box
from siamtrack.media import open_footage
from siamtrack.tracker import Tracker
from siamtrack.zoo import find_model


@click.command("heatmaps")
@click.argument("source", type=options.PATH)
@click.option("--box", required=True, metavar="X,Y,W,H", help="The object in the first frame.")
@click.option("--frame", "frames", type=int, multiple=True, required=True, help="A frame to draw; may be repeated.")
@click.option("-o", "--output", type=options.PATH, required=True, help="The PNG, PDF or SVG to write.")
@options.tracker
def heatmaps_command(source: Path, box: str, frames: tuple[int, ...], output: Path, **values: Any) -> None:
    """Draw the responses of each stage, the fusion and the online branch."""
    from siamtrack.evaluation.reports.heatmaps import write_heatmaps  # Matplotlib is slow to import

    model = find_model(values.pop("model"), values.pop("weights"), values.pop("settings"))
    every_frame = {"coast": 0, "hold": False, "refiner": {"solo_frames": 0}}  # gets a pass of the network
    tracker = Tracker(model, settings=every_frame, **values)
    write_heatmaps(tracker, open_footage(source), parse_box(box), list(frames), output)


@click.command("trax")
@options.tracker
def trax_command(**tracker: Any) -> None:
    """Serve a tracker to the official VOT toolkit."""
    with needs_extra("vot", "the TraX protocol"):
        from siamtrack.evaluation.trackers.trax_server import serve
    serve(Tracker(**tracker))
