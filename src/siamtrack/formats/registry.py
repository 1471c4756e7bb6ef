"""Every format, by name."""

from pathlib import Path

from siamtrack.formats.annotation import Annotation
from siamtrack.formats.project import read_project
from siamtrack.formats.rows import Rows
from siamtrack.formats.track_csv import read_track_csv
from siamtrack.media.footage import Footage


def read_annotation(path: Path, footage: Footage) -> Annotation:
    """Read a file or a folder of any format."""
    if path.suffix == ".siamtrack":
        return read_project(path, footage)
    rows, labels = read_track_csv(path)
    footage.check_number(rows[-1].frame)
    return Annotation(footage, Rows.of(row._replace(time=footage.times[row.frame]) for row in rows), labels)
