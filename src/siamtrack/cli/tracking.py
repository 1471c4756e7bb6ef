"""Commands that track."""

import logging
from pathlib import Path
from typing import Any

import click

from siamtrack.annotation.clips import MediaOutputs
from siamtrack.annotation.job import export, track_footage
from siamtrack.annotation.linking import link
from siamtrack.annotation.outputs import Outputs
from siamtrack.annotation.plan import parse_position, plan_boxes, plan_keyframes
from siamtrack.cli import options
from siamtrack.cli.clips import media_options, take_media
from siamtrack.core.errors import InputError, RunError, counted, listed
from siamtrack.core.files import fresh_folder
from siamtrack.formats.annotation import Annotation
from siamtrack.formats.boxes import parse_box
from siamtrack.formats.registry import FORMATS, read_annotation, read_keyframes
from siamtrack.formats.text import parse_point
from siamtrack.media import open_footage
from siamtrack.media.demo import write_scene
from siamtrack.media.video import VIDEO_SUFFIXES
from siamtrack.tracker import MultiTracker
from siamtrack.zoo import find_model

logger = logging.getLogger(__name__)
_FORMAT = click.Choice(list(FORMATS), case_sensitive=False)
_masks = click.option("--masks", is_flag=True, help="Give each row a mask. The best are from --model large.")
_outputs = options.together(
    click.option(
        "-o",
        "--output",
        "results",
        type=options.PATH,
        multiple=True,
        help="A result, or - to print it; may be repeated.",
    ),
    click.option(
        "--format", type=_FORMAT, help="[default: by the suffix for .jsonl, .xml, .json and .siamtrack, else csv]"
    ),
    options.classes,
    media_options,
    click.option("--images", type=options.PATH, help="Also write the frames into this folder, for COCO or YOLO."),
)


def _take_outputs(values: dict[str, Any]) -> Outputs:
    values["media"] = take_media(values)
    return Outputs(**{name: values.pop(name) for name in Outputs.__dataclass_fields__})


def _check_rate(annotation: Annotation, path: Path, fps: float | None, outputs: Outputs) -> None:
    """Slow motion that was tracked with --fps, and is measured without it, would get speeds that are far too low."""
    if fps or not annotation.stated_fps:
        return
    footage = annotation.footage
    conflict = (
        f"the times in {path} are at {annotation.stated_fps:.4g} frames a second, "
        f"and {footage.name}'s at {footage.fps:.4g}"
    )
    if outputs.media.motion or outputs.media.plot:
        raise InputError(f"{conflict}: give the rate at which it was filmed with --fps")
    logger.warning("%s, which are used: check that the two belong together, or give --fps", conflict)


@click.command("track")
@click.argument("source")
@click.option("--box", "boxes", multiple=True, metavar="X,Y,W,H", help="Left, top, width and height; may be repeated.")
@click.option("--point", "points", multiple=True, metavar="X,Y", help="On an object, for large; may be repeated.")
@click.option("--label", "labels", multiple=True, help="The names of the boxes and then the points, or one for all.")
@click.option("--keyframes", type=options.PATH, help="In place of --box: annotations in any format, such as a CSV.")
@click.option("--start", metavar="WHEN", help="The frame (120) or the time (4.5s, 1:30) to start at.")
@click.option("--stop", metavar="WHEN", help="The last frame or time. Before --start, tracking runs backwards.")
@click.option("--backward", "--backwards", is_flag=True, help="Track towards frame 0, by default from the last.")
@_outputs
@_masks
@options.fps
@options.tracker
def track_command(
    source: str,
    boxes: tuple[str, ...],
    points: tuple[str, ...],
    labels: tuple[str, ...],
    keyframes: Path | None,
    backward: bool,
    fps: float | None,
    **values: Any,
) -> None:
    """Track objects through a video, a folder of frames, a camera (camera:0) or a stream (rtsp://...)."""
    if not (boxes or points or keyframes):
        raise click.UsageError(
            "give --box X,Y,W,H, --point X,Y or --keyframes FILE: "
            "'siamtrack ui VIDEO' lets you draw a box and shows its numbers"
        )
    if keyframes and (boxes or points or labels):
        raise click.UsageError("give either --box or --point, with or without --label, or --keyframes")
    footage = open_footage(source, fps)
    outputs = _take_outputs(values)
    start, stop = (
        None if (text := values.pop(name)) is None else parse_position(text, footage, f"--{name}")
        for name in ("start", "stop")
    )
    settings = values.pop("settings")
    model = find_model(values.pop("model"), values.pop("weights"), settings)
    tracker = MultiTracker(model, **values)
    if keyframes:
        first = 0 if backward and not start else start
        given = read_keyframes(keyframes, footage)
        _check_rate(given, keyframes, fps, outputs)
        plan = plan_keyframes(link(given, tracker), first, stop)
    else:
        plan = plan_boxes(footage, [*map(parse_box, boxes), *map(parse_point, points)], labels, start, stop, backward)
    inputs = [*model.folder.iterdir(), *filter(None, [model.weights, settings, keyframes])]
    click.echo(track_footage(tracker, footage, plan, outputs, inputs), err=True)


@click.command("convert")
@click.argument("source", type=options.PATH)
@click.argument("rows", metavar="ANNOTATIONS", type=options.PATH)
@_outputs
@options.fps
def convert_command(source: Path, rows: Path, fps: float | None, **values: Any) -> None:
    """Write SOURCE's annotations, of any format, in other formats. A detector's boxes are linked into tracks."""
    outputs = _take_outputs(values)
    if not (outputs.results or outputs.media or outputs.images):
        raise click.UsageError("give at least one output, such as -o, --render, --blur or --motion")
    if rows.suffix.lower() in VIDEO_SUFFIXES:
        raise click.UsageError(f"{rows} is a video: give the video first, and then its annotations")
    annotation = read_annotation(rows, open_footage(source, fps))
    _check_rate(annotation, rows, fps, outputs)
    if outputs.needs_ids and not annotation.linked:
        annotation = link(annotation, MultiTracker())
    export(annotation, outputs, [rows])


@click.command("batch")
@click.argument("videos", metavar="LIST", type=options.PATH)
@click.option("-o", "--output", type=options.PATH, required=True, help="The results' folder. A run in it resumes.")
@click.option("--format", "kind", type=_FORMAT, default="csv")
@options.classes
@_masks
@options.fps
@options.model
@options.model_changes
@options.pool
def batch_command(
    videos: Path,
    output: Path,
    kind: str,
    classes: tuple[str, ...],
    masks: bool,
    fps: float | None,
    device: str,
    workers: int | None,
    scheduler: str | None,
    **model: Any,
) -> None:
    """Track many videos. LIST is a CSV with video, x, y, w and h, and if wanted frame, id and label."""
    from siamtrack.annotation.batch import BatchOptions, track_list
    from siamtrack.core.pool import open_pool
    from siamtrack.zoo.portable import PortableModel

    found = find_model(model.pop("model"), **model)
    if found.spec.segmenter:
        found.segmenter_weights()  # so that they are fetched once, and not by every worker
    if masks and not found.spec.gives_masks:
        raise click.UsageError("--masks needs --model nano, base or large")
    portable = PortableModel.of(found, device)
    with open_pool(workers, scheduler, device) as pool:
        tally = track_list(videos, output, BatchOptions(portable, kind, fps, masks, classes), pool)
    click.echo(f"{counted(tally.tracked, 'video')} tracked and {tally.kept} already done, in {output}", err=True)
    if tally.failed:
        raise RunError(f"{counted(len(tally.failed), 'video')} failed: {listed(tally.failed)}")


@click.command("demo")
def demo_command() -> None:
    """Generate a short scene and track a fish in it."""
    folder = fresh_folder(Path("siamtrack-demo")).absolute()
    box = write_scene(folder / "scene.mp4")[0]
    footage = open_footage(folder / "scene.mp4")
    outputs = Outputs([folder / "boxes.csv"], media=MediaOutputs(folder / "preview.mp4"))
    summary = track_footage(MultiTracker(), footage, plan_boxes(footage, [box]), outputs)
    click.echo(f"Tracked {summary}.\nPreview: {outputs.media.render}\nBoxes:   {outputs.results[0]}")
