"""The official toolkit drives `siamtrack trax` in a local workspace.

It brings its own OpenCV, so it lives in another environment, whose Python is named by VOT_PYTHON.
"""

import os
import subprocess
import sys
from pathlib import Path

import layouts
import numpy as np
import pytest

from siamtrack.core.geometry import iou

pytest.importorskip("trax")  # it has no wheel for Arm

# Its command, without the look for a newer version.
TOOLKIT = "import vot.utilities.cli as cli; cli.check_updates = lambda: (False, None); cli.main()"
READ = """
from vot.region.io import read_trajectory
import glob
for region in read_trajectory(glob.glob("results/siamtrack/baseline/ants1/ants1_001.*")[0])[1:]:
    print("box", region.x, region.y, region.width, region.height)
"""


@pytest.mark.skipif("VOT_PYTHON" not in os.environ, reason="VOT_PYTHON does not name a Python with vot-toolkit")
def test_the_toolkit_gets_the_boxes_that_eval_gets(cli):
    layouts.vot(Path("sequences"), "ants1", 15)
    layouts.write(Path("sequences/list.txt"), "ants1\n")
    layouts.write(Path("config.yaml"), "registry:\n- ./trackers.ini\nstack: stack.yaml\n")
    experiment = "  baseline:\n    type: supervised\n    repetitions: 1\n    skip_initialize: 5\n"
    layouts.write(Path("stack.yaml"), f"title: local\nexperiments:\n{experiment}")
    layouts.write(Path("trackers.ini"), f"[siamtrack]\nprotocol = trax\ncommand = {sys.executable} -m siamtrack trax\n")
    python = os.environ["VOT_PYTHON"]
    subprocess.run([python, "-c", TOOLKIT, "evaluate", "--workspace", ".", "siamtrack"], check=True, timeout=300)
    lines = subprocess.run([python, "-c", READ], check=True, capture_output=True, text=True).stdout.splitlines()
    theirs = np.array([line.split()[1:] for line in lines if line.startswith("box")], float)

    cli("eval", ".", "-o", "ours", "--workers", 1, check=True)
    ours = np.loadtxt("ours/base/baseline/ants1/ants1_001.txt", delimiter=",", skiprows=1)
    np.testing.assert_allclose(theirs, ours, atol=0.01)
    assert iou(theirs, layouts.path_of(15)[1:]).min() > 0.6
