"""Machines that lack something: OpenCV, cores, a working GPU or room on the disk."""

import os
import sys
import types
from pathlib import Path

import pytest
import torch

from siamtrack.core.pool import open_pool


def test_opencv_is_asked_for_only_where_it_is_needed(cli, videos, monkeypatch):
    monkeypatch.setitem(sys.modules, "cv2", None)
    assert cli("train", videos, "-o", "run").refused("pip install opencv-python-headless")
    assert cli("eval", videos, "--model", "opencv:csrt").refused("pip install opencv-contrib-python-headless")
    assert cli("bench", "--model", "opencv:mil").refused("needs OpenCV")
    cli("export", "--model", "nano", "-o", "out", check=True)
    monkeypatch.setitem(sys.modules, "cv2", types.SimpleNamespace(__version__="4.6.0"))
    assert cli("train", videos, "-o", "run").refused("4.10 or later", "4.6.0")
    assert not Path("run").exists()


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="this system has no affinity")
def test_the_pool_keeps_to_the_cores_that_it_may_use():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        with open_pool() as pool:
            assert pool is None
    finally:
        os.sched_setaffinity(0, allowed)


def test_a_gpu_gets_one_process_unless_more_are_asked_for(monkeypatch):
    monkeypatch.setattr("siamtrack.core.pool.cores", lambda: 16)
    with open_pool(device="cuda") as default, open_pool(2, device="cuda") as asked, open_pool() as on_cpu:
        assert default is None and asked is not None and on_cpu is not None


@pytest.mark.skipif(torch.cuda.is_available(), reason="this GPU works")
def test_a_gpu_that_is_counted_but_cannot_start_is_one_line(cli, clip, videos, monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)  # as with a driver that is too old
    assert cli("track", clip.path, "--box", clip.box, "--device", "cuda").refused("cuda cannot be used")
    assert cli("train", videos, "-o", "run", "--device", "cuda").refused("cuda cannot be used")


def test_training_on_a_full_disk_says_so_and_carries_on_later(cli, videos):
    resource = pytest.importorskip("resource")
    command = "train", videos, "-o", "run", "--model", "nano", "--steps", 2, "--batch", 2
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (6_000_000, limits[1]))  # room for the first checkpoint, not the last
    try:
        outcome = cli(*command)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert outcome.status == 1 and outcome.err.splitlines()[-1].startswith("error: cannot write to run: ")
    assert {path.name for path in Path("run").iterdir()} == {"checkpoint.pt", "frames", "logs"}
    cli(*command, check=True)
