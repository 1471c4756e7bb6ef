"""The resident memory of `siamtrack track` as a long run goes on. Linux only.

python benchmarks/memory.py VIDEO --box X,Y,W,H [OPTION...]
"""

import re
import subprocess
import sys
from pathlib import Path

if __name__ == "__main__":
    with subprocess.Popen([sys.executable, "-m", "siamtrack", "track", *sys.argv[1:]], stdout=subprocess.PIPE) as run:
        for row, _ in enumerate(run.stdout):
            if row in (200, 2000) or (row and row % 10_000 == 0):
                sizes = dict(re.findall(r"(VmRSS|VmHWM):\s*(\d+)", Path(f"/proc/{run.pid}/status").read_text()))
                now, peak = (int(sizes[name]) * 1024 / 1e6 for name in ("VmRSS", "VmHWM"))
                print(f"row {row}: {now:.0f} MB, peak {peak:.0f} MB")
