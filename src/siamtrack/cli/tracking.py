"""Commands that follow one object."""

from pathlib import Path
from typing import Any

import click

from siamtrack.cli import options
from siamtrack.errors import needs_extra
from siamtrack.files import check_outputs, fresh_folder
from siamtrack.media.reading import DEFAULT_FPS, VideoFile, open_footage
from siamtrack.pipeline import track_footage
from siamtrack.scene import write_scene
from siamtrack.tracker import Tracker
from siamtrack.zoo import find_model


@click.command("track")
@click.argument("source", type=options.PATH)
@options.box
@click.option("-o", "--output", type=options.PATH, help="The CSV to write.  [default: standard output]")
@click.option("--render", type=options.PATH, help="Also write a preview video with the box drawn in.")
@click.option("--fps", type=float, default=DEFAULT_FPS, help="For a folder of frames.")
@options.tracker
def track_command(
    source: Path, box: list[float], output: Path | None, render: Path | None, fps: float, **tracker: Any
) -> None:
    """Track an object through a video or a folder of frames."""
    footage = open_footage(source, fps)
    model = find_model(tracker.pop("model"), tracker.pop("weights"), settings := tracker.pop("settings"))
    check_outputs([output, render], [*model.folder.iterdir(), *filter(None, [model.weights, settings])])
    click.echo(track_footage(Tracker(model, **tracker), footage, box, output, render), err=True)


@click.command("demo")
def demo_command() -> None:
    """Generate a short scene and track a fish in it."""
    folder = fresh_folder(Path("siamtrack-demo")).absolute()
    box = write_scene(scene := folder / "scene.mp4")[0]
    summary = track_footage(Tracker(), VideoFile(scene), box, folder / "boxes.csv", folder / "preview.mp4")
    click.echo(f"Tracked {summary}.\nPreview: {folder / 'preview.mp4'}\nBoxes:   {folder / 'boxes.csv'}")


@click.command("heatmaps")
@click.argument("source", type=options.PATH)
@options.box
@click.option("--frame", "frames", type=int, multiple=True, required=True, help="A frame to draw; may be repeated.")
@click.option("-o", "--output", type=options.PATH, required=True, help="The PNG, PDF or SVG to write.")
@options.tracker
def heatmaps_command(source: Path, box: list[float], frames: tuple[int, ...], output: Path, **tracker: Any) -> None:
    """Draw the responses of each stage, the fusion and the online branch."""
    with needs_extra("eval", "drawing heat maps"):
        from siamtrack.evaluation.heatmaps import write_heatmaps
    write_heatmaps(Tracker(**tracker), open_footage(source), box, list(frames), output)


@click.command("trax")
@options.tracker
def trax_command(**tracker: Any) -> None:
    """Serve a tracker to the official VOT toolkit."""
    with needs_extra("vot", "the TraX protocol"):
        from siamtrack.evaluation.trax_server import serve
    serve(Tracker(**tracker))
