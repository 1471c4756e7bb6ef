"""A real Dask scheduler and two workers on loopback."""

import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import layouts
import pytest
from distributed import Client

from siamtrack.evaluation.protocols import runner

# The first worker to start its second job is killed in the middle of it.
DOOMED = """
import os, signal
from siamtrack import Tracker

class Doomed(Tracker):
    jobs = 0
    def init(self, frame, box):
        Doomed.jobs += 1
        return super().init(frame, box)
    def update(self, frame):
        if Doomed.jobs == 2 and not os.path.exists("killed"):
            try:
                os.mkdir("killed")
            except FileExistsError:
                return super().update(frame)
            os.kill(os.getpid(), signal.SIGKILL)
        return super().update(frame)
"""


@pytest.fixture
def cluster(cli):
    Path("doomed.py").write_text(DOOMED)
    dask, common = (
        [sys.executable, "-m", "dask"],
        ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"],
    )
    roles = [["scheduler", "--port", "0"], *[["worker", "--nthreads", "1", "--no-nanny"]] * 2]
    options = {"env": {**os.environ, "PYTHONPATH": "."}, "stderr": subprocess.DEVNULL}
    processes = [
        subprocess.Popen([*dask, *role, *common, "--scheduler-file", "dask.json"], **options) for role in roles
    ]
    try:
        with Client(scheduler_file="dask.json", timeout=60, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
            yield client.scheduler.address, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_killed_worker_loses_and_doubles_nothing(cli, cluster, monkeypatch, videos):
    address, workers = cluster
    for number in range(8):
        layouts.otb(Path("data"), f"Clip{number}", 6 + number)
    written, write_run = Counter(), runner.write_run

    def counted(folder, benchmark, name, run):
        written[name] += 1
        write_run(folder, benchmark, name, run)

    monkeypatch.setattr(runner, "write_run", counted)
    cli("eval", "data", "--model", "doomed:Doomed", "--scheduler", address, "-o", "out", check=True)
    assert sorted(worker.poll() is None for worker in workers) == [False, True]
    assert list(written.values()) == [1] * 8
    cli("eval", "data", "--workers", 1, "-o", "out", check=True)
    for name in written:
        assert Path(f"out/Doomed/{name}.txt").read_text() == Path(f"out/base/{name}.txt").read_text()

    Path("list.csv").write_text("video,x,y,w,h\n" + "".join(f"{each},50,90,80,50\n" for each in videos.glob("*.mp4")))
    for folder, where in (("far", ["--scheduler", address]), ("near", ["--workers", 1])):
        cli("batch", "list.csv", "-o", folder, *where, check=True)
    assert Path("far/fish2.csv").read_text() == Path("near/fish2.csv").read_text()

    for output, where in (("far.toml", ["--scheduler", address]), ("near.toml", ["--workers", 1])):
        cli("tune", "data", "--trials", 2, "-o", output, *where, check=True)
    assert Path("far.toml").read_text() == Path("near.toml").read_text()
