"""Commands that work on a data set."""

import sys
from concurrent.futures import Executor
from pathlib import Path
from typing import Any

import click
import msgspec
from msgspec.structs import replace

from siamtrack.cli import options
from siamtrack.core.errors import needs_extra
from siamtrack.core.files import check_outputs
from siamtrack.core.pool import open_pool
from siamtrack.core.spec import to_json, write_settings
from siamtrack.datasets.benchmarks import open_dataset, open_datasets, two_way
from siamtrack.datasets.sequence import Dataset
from siamtrack.evaluation.protocols.absence import mean_scores
from siamtrack.evaluation.protocols.cut_away import cut_away
from siamtrack.evaluation.protocols.pan_away import pan_away
from siamtrack.evaluation.protocols.reliability import reliability
from siamtrack.evaluation.protocols.runner import evaluate, runnable
from siamtrack.evaluation.reports.tables import absence_table, as_text, reliability_table
from siamtrack.evaluation.reports.wording import METRICS
from siamtrack.evaluation.results.comparison import Comparison
from siamtrack.evaluation.results.scoring import choose_measure, name_folders, score
from siamtrack.evaluation.results.submission import write_submission
from siamtrack.evaluation.studies.calibration import calibrate
from siamtrack.evaluation.trackers.factories import TrackerFactory, model_factory, parse_tracker
from siamtrack.zoo import Model, find_model

_dataset = options.together(
    click.argument("folder", metavar="DATASET", type=options.PATH),
    click.option(
        "--with", "others", metavar="DATASET", type=options.PATH, multiple=True, help="Another, joined to the first."
    ),
    options.benchmark,
)
_two_way = click.option("--two-way", "both_ways", is_flag=True, help="Also play each track backwards.")
_reporting = options.together(
    _two_way,
    click.option("--masks", is_flag=True, help="Also score masks (J and F), where the data set has them."),
    click.option("--rule", help="present, matlab, pysot, got10k or pytracking.  [default: the benchmark's own]"),
    click.option("--json", "as_json", is_flag=True, help="Print JSON in place of tables."),
    click.option("--report", "page", type=options.PATH, help="A folder for an HTML page and its plots."),
)


def _json(value: dict[str, Any]) -> str:
    return to_json(value).decode().rstrip()


def _show(comparison: Comparison, as_json: bool, page: Path | None) -> None:
    click.echo(_json(comparison.as_dict()) if as_json else as_text(comparison))
    if page:
        from siamtrack.evaluation.reports.page import write_report  # Matplotlib is slow to import

        click.echo(f"Report: {write_report(comparison, page)}", err=True)


def _check_score(
    check: str, dataset: Dataset, factories: dict[str, TrackerFactory], pool: Executor | None, as_json: bool
) -> str:
    """The outcome of one of the checks of the score and the lost signal, which save nothing."""
    if check == "reliability":
        bands = {text: reliability(dataset, factory, pool) for text, factory in factories.items()}
        if as_json:
            return _json({"version": 1, "trackers": bands})
        return "\n\n".join(reliability_table(text, own).text() for text, own in bands.items())
    protocol = cut_away if check == "cut-away" else pan_away
    results = {text: protocol(dataset, factory, pool) for text, factory in factories.items()}
    if not as_json:
        return absence_table(check.capitalize(), results).text()
    means = {text: mean_scores(own)._asdict() for text, own in results.items()}
    videos = {text: {name: own[name]._asdict() for name in sorted(own)} for text, own in results.items()}
    return _json({"version": 1, "trackers": means, "videos": videos})


@click.command("eval")
@_dataset
@click.option(
    "--model",
    "models",
    multiple=True,
    help="A model, opencv:KIND or module:callable. More may follow it.  [default: base]",
)
@click.argument("more", metavar="", nargs=-1)
@click.option("-o", "--output", type=options.PATH, help="The results folder.  [default: results/<data set's name>]")
@click.option("--pan-away", "pan", is_flag=True, help="Test the lost signal instead, by panning off the target.")
@click.option("--cut-away", "cut", is_flag=True, help="Test the lost signal instead, by cutting to other videos.")
@click.option("--reliability", "reliable", is_flag=True, help="Compare the score with how often the box is right.")
@options.model_changes
@options.pool
@_reporting
def eval_command(
    folder: Path,
    others: tuple[Path, ...],
    benchmark: str | None,
    models: tuple[str, ...],
    more: tuple[str, ...],
    output: Path | None,
    pan: bool,
    cut: bool,
    reliable: bool,
    workers: int | None,
    scheduler: str | None,
    both_ways: bool,
    masks: bool,
    rule: str | None,
    as_json: bool,
    page: Path | None,
    **changes: Any,
) -> None:
    """Run trackers on a data set, save their results and score them."""
    if more and not models:
        raise click.UsageError(
            f"got the unexpected argument {more[0]!r}: trackers follow --model, and another data set follows --with"
        )
    checks = [name for name, asked in (("pan-away", pan), ("cut-away", cut), ("reliability", reliable)) if asked]
    if len(checks) > 1:
        raise click.UsageError(f"--{checks[0]} and --{checks[1]} each run alone")
    if checks and (output or rule or page or both_ways or masks):
        raise click.UsageError(f"--{checks[0]} runs alone, with no --output, --rule, --report, --two-way or --masks")
    dataset = runnable(open_datasets([folder, *others], benchmark))
    if both_ways:
        dataset = two_way(dataset)
    choose_measure(dataset, rule, masks)  # a fault is found before any long run
    sys.path.append(str(Path.cwd()))  # for module:callable
    factories = {text: parse_tracker(text, masks=masks, **changes) for text in models + more or ["base"]}
    with open_pool(workers, scheduler, changes["device"]) as pool:
        if checks:
            click.echo(_check_score(checks[0], dataset, factories, pool, as_json))
            return
        results = evaluate(dataset, list(factories.values()), output or Path("results", dataset.name), pool, masks)
    click.echo(f"Results: {', '.join(map(str, results.values()))}", err=True)
    if any(sequence.first_only for sequence in dataset.sequences):
        click.echo("Only GOT-10k's server can score its test set: make a zip for it with 'siamtrack submit'.", err=True)
    else:
        _show(score(dataset, results, rule, masks), as_json, page)


@click.command("score")
@_dataset
@click.argument("results", nargs=-1, required=True, type=options.PATH)
@_reporting
def score_command(
    folder: Path,
    others: tuple[Path, ...],
    benchmark: str | None,
    results: tuple[Path, ...],
    both_ways: bool,
    masks: bool,
    rule: str | None,
    as_json: bool,
    page: Path | None,
) -> None:
    """Score saved results, one folder for each tracker. No frames are needed."""
    dataset = open_datasets([folder, *others], benchmark)
    if both_ways:
        dataset = two_way(dataset)
    _show(score(dataset, name_folders(list(results)), rule, masks), as_json, page)


@click.command("submit")
@click.argument("folder", metavar="DATASET", type=options.PATH)
@click.argument("results", type=options.PATH)
@click.option("-o", "--output", type=options.PATH, required=True, help="The zip to write.")
def submit_command(folder: Path, results: Path, output: Path) -> None:
    """Check one tracker's GOT-10k results and zip them for the server."""
    write_submission(open_dataset(folder / "test" if (folder / "test").is_dir() else folder), results, output)
    click.echo(f"Wrote {output}")


def _check_settings_output(output: Path, dataset: Dataset, model: Model, settings: Path | None) -> None:
    labelled = (path for each in dataset.sequences for path in (each.labels, each.source))
    check_outputs([output], [*model.folder.iterdir(), *labelled, *filter(None, [model.weights, settings])])


@click.command("calibrate")
@_dataset
@click.option("-o", "--output", type=options.PATH, required=True, help="The settings file to write.")
@click.option("--episodes", type=options.COUNT, default=900, help="Of 60 frames each, disturbed in many ways.")
@options.model
@options.model_changes
@options.pool
def calibrate_command(
    folder: Path,
    others: tuple[Path, ...],
    benchmark: str | None,
    output: Path,
    episodes: int,
    model: str,
    workers: int | None,
    scheduler: str | None,
    **changes: Any,
) -> None:
    """Fit a model's score to the chance that its box is on the target."""
    dataset = runnable(open_datasets([folder, *others], benchmark))
    start = find_model(model, changes["weights"], changes["settings"])
    _check_settings_output(output, dataset, start, changes["settings"])

    def with_judge(judge: dict[str, float]) -> TrackerFactory:
        settings = msgspec.to_builtins(replace(start.spec.settings, judge=judge))
        return model_factory(model, changes["weights"], settings, changes["device"])

    with open_pool(workers, scheduler, changes["device"]) as pool:
        judge = calibrate(dataset, with_judge, start.spec.settings.judge, episodes, pool)
    write_settings(output, replace(start.spec.settings, judge=judge))
    click.echo(f"Wrote {output}: pass it as --settings.")


@click.command("tune")
@_dataset
@click.option("-o", "--output", type=options.PATH, required=True, help="The settings file to write.")
@click.option("--trials", type=options.COUNT, default=50, help="In all, with those of earlier runs.")
@click.option("--held-out", type=click.FloatRange(0, 1), default=0.33, help="The share of videos not tuned on.")
@click.option("--seed", type=click.IntRange(min=0), default=0)
@_two_way
@options.model
@options.model_changes
@options.pool
def tune_command(
    folder: Path,
    others: tuple[Path, ...],
    benchmark: str | None,
    output: Path,
    both_ways: bool,
    model: str,
    weights: str | None,
    settings: Path | None,
    device: str,
    workers: int | None,
    scheduler: str | None,
    **search: Any,
) -> None:
    """Search a model's tracking settings, and test them on held-out videos."""
    with needs_extra("eval", "tuning"):
        from siamtrack.evaluation.studies.tuning import tune
    dataset = runnable(open_datasets([folder, *others], benchmark))
    if both_ways:
        dataset = two_way(dataset)
    start = find_model(model, weights, settings)
    _check_settings_output(output, dataset, start, settings)
    with open_pool(workers, scheduler, device) as pool:
        outcome = tune(
            dataset,
            start.spec,
            lambda values: model_factory(model, weights, values, device),
            output,
            pool=pool,
            **search,
        )
    click.echo(f"On the held-out videos:\n\n{as_text(outcome.held_out)}\n")
    metric = METRICS[outcome.held_out.metric].label
    click.echo(f"{metric} on the tuning videos: {outcome.start:.3f} before, {outcome.best:.3f} after.")
    click.echo(f"Wrote {output}: pass it as --settings.")
