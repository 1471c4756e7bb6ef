"""Commands that track."""

from pathlib import Path
from typing import Any

import click

from siamtrack.annotation.job import export, track_footage
from siamtrack.annotation.outputs import Outputs
from siamtrack.annotation.plan import BOX_COLUMNS, parse_position, plan_boxes, plan_records
from siamtrack.cli import options
from siamtrack.core.errors import RunError, listed
from siamtrack.core.files import fresh_folder
from siamtrack.formats.boxes import parse_box
from siamtrack.formats.exports import SUFFIXES
from siamtrack.formats.registry import read_annotation
from siamtrack.formats.tables import read_records
from siamtrack.media import open_footage
from siamtrack.media.demo import write_scene
from siamtrack.tracker import MultiTracker
from siamtrack.zoo import find_model

_FORMAT = click.Choice(list(SUFFIXES), case_sensitive=False)
_outputs = options.together(
    click.option("-o", "--output", "results", type=options.PATH, multiple=True, help="A result; may be repeated."),
    click.option("--format", type=_FORMAT, help="[default: by the suffix for .jsonl, .xml and .json, else csv]"),
    click.option("--render", type=options.PATH, help="Also write a preview video with the boxes drawn in."),
    click.option("--stabilise", "--stabilize", type=options.PATH, help="Also write a clip that follows the target."),
    click.option("--plot", type=options.PATH, help="Also draw the path and the score as PNG, PDF or SVG."),
    click.option("--images", type=options.PATH, help="Also write the frames into this folder, for COCO or YOLO."),
)


def _take_outputs(values: dict[str, Any]) -> Outputs:
    return Outputs(**{name: values.pop(name) for name in Outputs.__dataclass_fields__})


@click.command("track")
@click.argument("source")
@click.option("--box", "boxes", multiple=True, metavar="X,Y,W,H", help="Left, top, width and height; may be repeated.")
@click.option("--label", "labels", multiple=True, help="The boxes' names, in order, or one for all.")
@click.option("--keyframes", type=options.PATH, help="In place of --box: a CSV with frame, id, x, y, w, h and label.")
@click.option("--start", metavar="WHEN", help="The frame (120) or the time (4.5s, 1:30) to start at.")
@click.option("--stop", metavar="WHEN", help="The last frame or time. Before --start, tracking runs backwards.")
@click.option("--backward", "--backwards", is_flag=True, help="Track towards frame 0, by default from the last.")
@_outputs
@options.fps
@options.tracker
def track_command(
    source: str,
    boxes: tuple[str, ...],
    labels: tuple[str, ...],
    keyframes: Path | None,
    backward: bool,
    fps: float,
    **values: Any,
) -> None:
    """Track objects through a video, a folder of frames, a camera (camera:0) or a stream (rtsp://...)."""
    if bool(boxes) == bool(keyframes) or (keyframes and labels):
        raise click.UsageError("give either --box, with or without --label, or --keyframes")
    footage, outputs = open_footage(source, fps), _take_outputs(values)
    start, stop = (
        None if (text := values.pop(name)) is None else parse_position(text, footage, f"--{name}")
        for name in ("start", "stop")
    )
    if keyframes:
        plan = plan_records(footage, read_records(keyframes, BOX_COLUMNS), 0 if backward and not start else start, stop)
    else:
        plan = plan_boxes(footage, list(map(parse_box, boxes)), labels, start, stop, backward)
    model = find_model(values.pop("model"), values.pop("weights"), settings := values.pop("settings"))
    inputs = [*model.folder.iterdir(), *filter(None, [model.weights, settings, keyframes])]
    click.echo(track_footage(MultiTracker(model, **values), footage, plan, outputs, inputs), err=True)


@click.command("convert")
@click.argument("source", type=options.PATH)
@click.argument("rows", metavar="CSV", type=options.PATH)
@_outputs
@options.fps
def convert_command(source: Path, rows: Path, fps: float, **values: Any) -> None:
    """Write a CSV that 'track' made for SOURCE in other formats, without tracking again."""
    outputs = _take_outputs(values)
    if not (outputs.results or outputs.needs_frames or outputs.plot):
        raise click.UsageError("give at least one of -o, --render, --stabilise, --plot and --images")
    export(read_annotation(rows, open_footage(source, fps)), outputs, [rows])


@click.command("batch")
@click.argument("videos", metavar="LIST", type=options.PATH)
@click.option("-o", "--output", type=options.PATH, required=True, help="The results' folder. A run in it resumes.")
@click.option("--format", "kind", type=_FORMAT, default="csv")
@options.fps
@options.model
@options.model_changes
@options.pool
def batch_command(
    videos: Path,
    output: Path,
    kind: str,
    fps: float,
    device: str,
    workers: int | None,
    scheduler: str | None,
    **model: Any,
) -> None:
    """Track many videos. LIST is a CSV with video, x, y, w and h, and if wanted frame, id and label."""
    from siamtrack.annotation.batch import track_list
    from siamtrack.core.pool import open_pool
    from siamtrack.zoo.portable import PortableModel

    portable = PortableModel.of(find_model(model.pop("model"), **model), device)
    with open_pool(workers, scheduler) as pool:
        tally = track_list(videos, output, portable, kind, fps, pool)
    click.echo(f"{tally.tracked} videos tracked and {tally.kept} already done, in {output}", err=True)
    if tally.failed:
        raise RunError(f"{len(tally.failed)} videos failed: {listed(tally.failed)}")


@click.command("demo")
def demo_command() -> None:
    """Generate a short scene and track a fish in it."""
    folder = fresh_folder(Path("siamtrack-demo")).absolute()
    box, footage = write_scene(folder / "scene.mp4")[0], open_footage(folder / "scene.mp4")
    outputs = Outputs([folder / "boxes.csv"], render=folder / "preview.mp4")
    summary = track_footage(MultiTracker(), footage, plan_boxes(footage, [box]), outputs)
    click.echo(f"Tracked {summary}.\nPreview: {outputs.render}\nBoxes:   {outputs.results[0]}")
