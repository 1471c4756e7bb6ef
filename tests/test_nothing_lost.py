"""Whatever ends a run, its rows are on disk, its status says so, and the earlier result is intact."""

import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from footages import damage, encode, moving, table

EARLIER = "an earlier result"


@pytest.fixture(scope="module")
def command(tmp_path_factory):
    encode(path := tmp_path_factory.mktemp("long") / "a.mp4", moving(3000), options={"preset": "ultrafast"})
    return [sys.executable, "-m", "siamtrack", "track", path, "--box", "30,20,30,30", "-o", "a.csv", "-o", "a.xml"]


@pytest.fixture
def folder(tmp_path):
    for name in ("a.csv", "a.xml", "a.partial.csv"):
        (tmp_path / name).write_text(EARLIER)
    yield tmp_path
    assert all((tmp_path / name).read_text() == EARLIER for name in ("a.csv", "a.xml", "a.partial.csv"))


def rows_so_far(folder):
    text = (folder / "a.partial-2.csv").read_text()
    assert text.endswith("\n") and table(text)[:, 0].tolist() == list(range(text.count("\n") - 1))
    return text.count("\n") - 1


@pytest.mark.parametrize(("kind", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 130), (signal.SIGKILL, -9)])
def test_a_signal(command, folder, kind, status):
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True) as run:
        while not (journal := folder / "a.partial-2.csv").exists() or journal.read_text().count("\n") < 20:
            assert run.poll() is None
            time.sleep(0.01)
        run.send_signal(kind)
        error = run.stderr.read()
    assert run.returncode == status and rows_so_far(folder) >= 19
    assert kind == signal.SIGKILL or (error.count("\n") == 1 and "a.partial-2.csv" in error)


def with_room_for(size, command, folder):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    return subprocess.run(command, cwd=folder, capture_output=True, text=True, preexec_fn=limit)


def test_a_full_disk(command, folder):
    run = with_room_for(2000, command, folder)
    assert run.returncode == 1 and run.stderr.count("\n") == 1 and "incomplete" in run.stderr
    assert rows_so_far(folder) > 30


def test_damaged_frames(cli, folder):
    encode(path := Path("a.mp4"), moving(40), options={"g": "10", "bf": "0"})
    damage(path, [14, 15])
    outcome = cli("track", path, "--box", "30,20,30,30", "-o", "a.csv", "-o", "a.xml", "--render", "b.mp4")
    assert outcome.status == 1 and "2 frames from frame 14" in outcome.err and outcome.err.count("\n") == 1
    rows = table(Path("a.partial-2.csv").read_text())
    assert rows[:, 0].tolist() == [*range(14), *range(16, 40)] and rows[:, 1] == pytest.approx(rows[:, 0] / 25)
    assert Path("a.partial.xml").exists() and Path("b.partial.mp4").exists() and not Path("b.mp4").exists()


def test_a_disk_that_fills_while_a_damaged_run_is_written_keeps_its_rows(command, folder):
    encode(path := folder / "b.mp4", moving(40), options={"g": "10", "bf": "0"})
    damage(path, [14, 15])
    run = with_room_for(3000, [*command[:4], path, "--box", "30,20,30,30", "-o", "a.xml"], folder)  # CSV, but not XML
    assert run.returncode == 1 and "too large" in run.stderr
    assert len(table((folder / run.stderr.split()[-1]).read_text())) == 38
