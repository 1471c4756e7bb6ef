"""Time the page in headless Chromium, from a key or a typed frame number until that frame is drawn.

python benchmarks/page_latency.py VIDEO
"""

import shutil
import subprocess
import sys
import tempfile
import time

import numpy as np
from playwright.sync_api import sync_playwright

MOVE = """async ([number, key]) => {
  const stage = document.getElementById("stage"), input = document.getElementById("frame"), start = performance.now();
  const drawn = new Promise((resolve) => new MutationObserver((_, observer) => {
    if (stage.dataset.frame == number) observer.disconnect(), requestAnimationFrame(resolve);
  }).observe(stage, {attributes: true}));
  if (key) document.body.dispatchEvent(new KeyboardEvent("keydown", {key, bubbles: true}));
  else input.value = number, input.dispatchEvent(new Event("change"));
  await drawn;
  return performance.now() - start;
}"""

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        command = [sys.executable, "-m", "siamtrack", "ui", sys.argv[1], "--no-browser", "--project", f"{folder}/work"]
        start, server = time.perf_counter(), subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        try:
            page.goto(address := server.stdout.readline().split()[1])
            page.wait_for_function("() => document.getElementById('stage').dataset.frame == 0")
            print(f"open: {time.perf_counter() - start:.1f} s")
            count, times = len(page.request.get(f"{address}video").json()["times"]), {}
            for number in np.random.default_rng(0).integers(70, count - 20, 20).tolist():
                times.setdefault("jump", []).append(page.evaluate(MOVE, [number, None]))
                time.sleep(0.5)  # a look at the frame
                for name, key, way in [("step back", "ArrowLeft", -1)] * 10 + [("step on", "ArrowRight", 1)] * 20:
                    times.setdefault(name, []).append(page.evaluate(MOVE, [number := number + way, key]))
            for name, own in times.items():
                print(f"{name}: median, 95th percentile and worst in ms:", np.percentile(own, [50, 95, 100]).round())
        finally:
            server.terminate()
            server.wait()
