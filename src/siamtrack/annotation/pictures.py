"""The frames that labels refer to, as files."""

from collections.abc import Iterator, Sequence
from pathlib import Path, PurePath

from tqdm import tqdm

from siamtrack.annotation.results import WHOLE_FOLDER, Progress, open_folder
from siamtrack.formats.annotation import Annotation
from siamtrack.formats.pictures import picture_name
from siamtrack.media.footage import Footage, Frame, ignore, read_ahead
from siamtrack.media.stills import encode_image


def _chosen_frames(footage: Footage, numbers: Sequence[int]) -> Iterator[Frame]:
    """Reading starts afresh wherever that skips frames."""
    runs: list[list[int]] = []
    for number in numbers:
        if not runs or footage.entry(number) > runs[-1][-1] + 1:
            runs.append([])
        runs[-1].append(number)
    for run in runs:
        wanted = set(run)
        yield from (frame for frame in footage.frames(run[0], run[-1] + 1, ignore) if frame.number in wanted)


def encode_picture(footage: Footage, frame: Frame) -> tuple[str, bytes]:
    """Its name and its content."""
    name = picture_name(footage, frame.number)
    return name, encode_image(frame.image, PurePath(name).suffix)


def read_pictures(footage: Footage, numbers: Sequence[int]) -> Iterator[tuple[int, str, bytes]]:
    """The number, name and content of each of these frames that can be read. The numbers rise."""
    frames = read_ahead(_chosen_frames(footage, numbers))
    for frame in tqdm(frames, footage.name, len(numbers), unit="picture", leave=False, disable=None):
        yield frame.number, *encode_picture(footage, frame)


def write_pictures(annotation: Annotation, folder: Path, progress: Progress | None = None) -> None:
    """Only of the labelled frames: a picture without labels is taken for background."""
    numbers = annotation.labelled_frames.tolist()
    with open_folder(folder, WHOLE_FOLDER, annotation.footage) as ledger:
        for done, (_, name, content) in enumerate(read_pictures(annotation.footage, numbers), 1):
            ledger.add(name, content)
            if progress:
                progress(done, len(numbers))
