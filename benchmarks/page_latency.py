"""Time the page in headless Chromium, from a key or a typed frame number until that frame is drawn.

The same moves are made just after it opens, and again in a second server once that has made its previews.

python benchmarks/page_latency.py VIDEO
"""

import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict

import numpy as np
from playwright.sync_api import sync_playwright

MOVE = """async ([number, key, full]) => {
  const stage = document.getElementById("stage"), input = document.getElementById("frame"), start = performance.now();
  const when = (holds) => new Promise((resolve) => new MutationObserver((_, observer) => {
    if (stage.dataset.frame != number || !holds()) return;
    observer.disconnect();
    requestAnimationFrame(() => resolve(performance.now() - start));
  }).observe(stage, {attributes: true}));
  const times = [when(() => true), ...(full ? [when(() => stage.dataset.rough == "false")] : [])];
  if (key) document.body.dispatchEvent(new KeyboardEvent("keydown", {key, bubbles: true}));
  else input.value = number, input.dispatchEvent(new Event("change"));
  return Promise.all(times);
}"""


def move_about(page, count):
    times = defaultdict(list)
    for number in np.random.default_rng(0).integers(70, count - 20, 40).tolist():
        drawn, full = page.evaluate(MOVE, [number, None, True])
        times["jump"].append(drawn)
        times["jump, until the full picture"].append(full)
        time.sleep(0.5)  # a look at the frame
        for name, key, way in [("step back", "ArrowLeft", -1)] * 10 + [("step on", "ArrowRight", 1)] * 20:
            times[name] += page.evaluate(MOVE, [number := number + way, key, False])
    for name, own in times.items():
        print(f"  {name}: median, 95th percentile and worst in ms:", np.percentile(own, [50, 95, 100]).round())


def run(page, with_previews):
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "siamtrack", "ui", sys.argv[1], "--no-browser", "--project", f"{folder}/work"]
        start, server = time.perf_counter(), subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        try:
            page.goto(address := server.stdout.readline().split()[1])
            page.wait_for_function("() => document.getElementById('stage').dataset.frame == 0")
            while with_previews and page.request.get(f"{address}previews").json() < 1:
                time.sleep(1)
            print(f"{'previews made' if with_previews else 'open'}: {time.perf_counter() - start:.1f} s")
            move_about(page, len(page.request.get(f"{address}video").json()["times"]))
        finally:
            server.terminate()
            server.wait()


if __name__ == "__main__":
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for with_previews in (False, True):
            run(browser.new_page(), with_previews)
