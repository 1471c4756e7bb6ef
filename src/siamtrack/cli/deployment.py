"""Commands for putting a model to use."""

from pathlib import Path
from typing import Any

import click

from siamtrack.cli import options
from siamtrack.core.errors import needs_extra
from siamtrack.core.files import check_figure_name, check_outputs, write_file
from siamtrack.core.geometry import checked_box
from siamtrack.datasets.benchmarks import open_dataset
from siamtrack.deployment.bench import Bench
from siamtrack.evaluation.protocols.runner import runnable
from siamtrack.evaluation.trackers.opencv import installed_classics, is_opencv, parse_opencv
from siamtrack.formats.boxes import parse_box
from siamtrack.media import open_footage
from siamtrack.zoo import find_model


@click.command("export")
@options.model
@options.weights_and_settings
@click.option("-o", "--output", type=options.PATH, required=True, help="The model's folder to write.")
@click.option("--int8", metavar="SOURCE", type=options.PATH, help="Quantise a ResNet-50, for footage like this.")
def export_command(model: str, output: Path, int8: Path | None, **changes: Any) -> None:
    """Write a model as ONNX graphs with its settings, checked against PyTorch."""
    with needs_extra("train", "exporting"):
        from siamtrack.deployment.exporting import export_model
    difference = export_model(find_model(model, **changes), output, open_footage(int8) if int8 else None)
    click.echo(f"Wrote {output}: {difference}. Track with: --model {output}")


@click.command("bench")
@click.argument("folder", metavar="[DATASET]", type=options.PATH, required=False)
@click.option("--model", "names", multiple=True, help="A model or opencv:KIND; may be repeated.  [default: base, nano]")
@click.option("--threads", type=options.COUNT, multiple=True, default=[1, 2], help="May be repeated.")
@click.option("--video", type=options.PATH, help="With --box: a file for the end-to-end figures.")
@click.option("--box", metavar="X,Y,W,H")
@click.option("--frames", type=click.IntRange(2, 1000), default=150, help="The length of the generated scene.")
@click.option("--only", type=click.Choice(["updates", "stages", "scaling", "end-to-end"]), multiple=True)
@click.option("--plot", type=options.PATH, help="With a data set: draw accuracy against speed.")
@click.option("--weights", metavar="FILE", help="A checkpoint to use in place of the models' weights.")
@options.device
def bench_command(
    folder: Path | None,
    names: tuple[str, ...],
    threads: tuple[int, ...],
    video: Path | None,
    box: str | None,
    only: tuple[str, ...],
    plot: Path | None,
    weights: str | None,
    **more: Any,
) -> None:
    """Time the models on this machine, beside OpenCV's trackers, on labelled videos or a generated scene."""
    if bool(video) != bool(box):
        raise click.UsageError("--video and --box go together")
    if plot:
        if not folder or (only and "updates" not in only):
            raise click.UsageError("--plot needs the updates on a data set")
        check_figure_name(plot)
        check_outputs([plot], [])
    peers = [parse_opencv(name) for name in names if is_opencv(name)] or installed_classics()
    for peer in peers:
        peer.check()
    own = [name for name in names if not is_opencv(name)] or ["base", "nano"]
    first = checked_box(parse_box(box), *open_footage(video).size) if box and video else None
    dataset = runnable(open_dataset(folder)) if folder else None
    bench = Bench({name: find_model(name, weights) for name in own}, peers, dataset, **more)
    parts = {
        "updates": lambda: map(bench.updates, threads),
        "stages": lambda: [bench.stages()],
        "scaling": lambda: [bench.scaling()],
        "end-to-end": lambda: [bench.end_to_end(video, first)],
    }
    for name in only or parts:
        for table in parts[name]():
            click.echo(f"{table.text()}\n")
    if plot:
        from siamtrack.deployment.plot import draw_trade_off  # Matplotlib is slow to import

        write_file(plot, draw_trade_off(bench.points, plot.suffix))
