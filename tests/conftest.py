import contextlib
import io
import signal
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import settings

from siamtrack.cli import main
from siamtrack.media.demo import write_scene
from siamtrack.media.video import VideoFile

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
# A shell starts background jobs with Ctrl-C ignored, which the commands under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)

SHARED = Path(__file__).parents[2] / "shared"


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    def refused(self, *words):
        """Whether this was one line of error with all these words, and exit status 2."""
        assert self.status == 2, self
        assert self.err.startswith("error: ") and self.err.count("\n") == 1, self.err
        assert all(str(word) in self.err for word in words), self.err
        return True


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Run the command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, check=False):
        out, err, status = io.StringIO(), io.StringIO(), 0
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            try:
                main(list(map(str, arguments)))
            except SystemExit as stop:
                status = stop.code
        assert not (check and status), err.getvalue()
        return Outcome(status, out.getvalue(), err.getvalue())

    return run


@pytest.fixture(scope="session")
def shared():
    """Real videos and published results, which are not part of the repository."""
    if not SHARED.is_dir():
        pytest.skip(f"{SHARED} is not there")
    return SHARED


class Clip(NamedTuple):
    path: Path
    boxes: np.ndarray
    frames: list

    @property
    def box(self):
        return ",".join(f"{value:.2f}" for value in self.boxes[0])


@pytest.fixture(scope="session")
def videos(tmp_path_factory):
    """A folder of three short labelled videos."""
    folder = tmp_path_factory.mktemp("videos")
    for seed in range(3):
        np.savetxt(folder / f"fish{seed}.txt", write_scene(folder / f"fish{seed}.mp4", 24, seed), "%.2f", ",")
    return folder


@pytest.fixture(scope="session")
def clip(videos):
    path = videos / "fish0.mp4"
    return Clip(path, np.loadtxt(videos / "fish0.txt", delimiter=","), [frame.image for frame in VideoFile(path)])
