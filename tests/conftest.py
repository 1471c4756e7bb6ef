import contextlib
import io
import os
import signal
import sys
import traceback
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import settings

import siamtrack
from siamtrack.cli import main
from siamtrack.media.demo import write_scene
from siamtrack.media.video import VideoFile

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
# A shell starts background jobs with Ctrl-C ignored, which the commands under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)

SHARED = Path(__file__).parents[2] / "shared"


PACKAGE = str(Path(siamtrack.__file__).parent)
moved_while_open = []


def open_files():
    names = set()
    for link in Path("/proc/self/fd").iterdir():
        with contextlib.suppress(OSError):
            names.add(str(link.readlink()))
    return names


def watch_moves(event, arguments):
    """Note each file that siamtrack renames, replaces or deletes while it has it open, which Windows refuses."""
    count = {"os.rename": 2, "os.remove": 1}.get(event)
    if not count:
        return
    paths = {os.path.realpath(os.fsdecode(path)) for path in arguments[:count]}
    if busy := paths & open_files():
        frames = [frame for frame in traceback.extract_stack() if frame.filename.startswith(PACKAGE)]
        if frames and not sys._getframe(1).f_code.co_filename.endswith("tempfile.py"):
            moved_while_open.append(f"{busy} at {frames[-3:]}")


if Path("/proc/self/fd").is_dir():
    sys.addaudithook(watch_moves)


@pytest.fixture(autouse=True)
def no_open_file_is_replaced():
    moved_while_open.clear()
    yield
    assert not moved_while_open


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
