import re
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize("name", ["nano", "base"])
def test_an_export_tracks_as_its_model_does_without_pytorch(cli, clip, name):
    Path("mine.toml").write_text("window_weight = 0.2")
    out = cli("export", "--model", name, "--settings", "mine.toml", "-o", "out", check=True).out
    assert float(re.search(r"by (\S+) at most", out)[1]) < 1e-4
    arguments = ["track", str(clip.path), "--box", clip.box, "--model", "out"]
    script = f"import sys; sys.modules['torch'] = None; from siamtrack.cli import main; main({arguments})"
    expected = cli("track", clip.path, "--box", clip.box, "--model", name, "--settings", "mine.toml").out
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == expected
    assert cli("export", "--model", "out", "-o", "out").refused("also an input")


def test_what_cannot_be_exported_is_refused(cli, clip):
    assert cli("export", "--model", "siamban-r50", "-o", "out").refused("without weights")
    assert cli("export", "--int8", clip.path, "-o", "out").refused("ResNet-50")
    assert not Path("out").exists()


def test_bench_prints_every_table(cli, videos):
    out = cli(
        "bench",
        videos,
        "--model",
        "nano",
        "--model",
        "opencv:mil",
        "--threads",
        1,
        "--frames",
        4,
        "--plot",
        "a.svg",
        check=True,
    ).out
    assert all(title in out for title in ("Updates on 1 thread", "stages", "20 targets", "End to end", "opencv-mil"))
    crop, network, *_, segmenter, rest = map(int, re.findall(r"(-?\d+)%", out))
    assert network > crop > 0 and segmenter == 0 and rest >= 0
    assert float(re.search(r"^nano .* (\S+)$", out, re.MULTILINE)[1]) > 0.6 and "<svg" in Path("a.svg").read_text()
