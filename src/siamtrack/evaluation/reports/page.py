"""A report as one self-contained HTML page, with its figures beside it as files."""

from base64 import b64encode
from datetime import date
from importlib.metadata import version
from pathlib import Path

from jinja2 import Template

from siamtrack.core.files import write_file
from siamtrack.evaluation.reports.plots import figures
from siamtrack.evaluation.reports.tables import tables
from siamtrack.evaluation.reports.wording import METRICS, notes, verdict
from siamtrack.evaluation.results.comparison import Comparison
from siamtrack.imaging.figures import render


def write_report(comparison: Comparison, folder: Path) -> Path:
    """Write `report.html`, and each figure as PNG and PDF. Return the page's path."""
    pictures = {}
    for name, figure in figures(comparison).items():
        png = render(figure, "png")
        write_file(folder / f"{name}.png", png)
        write_file(folder / f"{name}.pdf", render(figure, "pdf"))
        pictures[name] = b64encode(png).decode()
    template = Template(Path(__file__).with_name("page.html").read_text(encoding="utf-8"), autoescape=True)
    page = template.render(
        dataset=comparison.dataset.name,
        verdict=verdict(comparison),
        notes=notes(comparison),
        date=date.today().isoformat(),
        version=version("siamtrack"),
        versions={tracker: comparison.versions.get(tracker) for tracker in comparison.ranking()},
        metrics=[METRICS[name] for name in comparison.metrics],
        tables=tables(comparison),
        plots=pictures,
    )
    write_file(folder / "report.html", page)
    return folder / "report.html"
