"""Time the page in headless Chromium, from a key, a typed frame number or a click until the result is drawn.

The same moves are made just after it opens, and again in a second server once that has made its previews. That one
then tracks a box for a while, and outlines objects by click. The server's peak memory is read from Linux's /proc.

python benchmarks/page_latency.py VIDEO
"""

import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
from playwright.sync_api import expect, sync_playwright

MOVE = """async ([number, key, full]) => {
  const stage = document.getElementById("stage");
  const input = document.getElementById("frame");
  const start = performance.now();
  const when = (holds) => new Promise((resolve) => new MutationObserver((_, observer) => {
    if (stage.dataset.frame != number || !holds()) return;
    observer.disconnect();
    requestAnimationFrame(() => resolve(performance.now() - start));
  }).observe(stage, {attributes: true}));
  const times = [when(() => true), ...(full ? [when(() => stage.dataset.rough == "false")] : [])];
  if (key) {
    document.body.dispatchEvent(new KeyboardEvent("keydown", {key, bubbles: true}));
  } else {
    input.value = number;
    input.dispatchEvent(new Event("change"));
  }
  return Promise.all(times);
}"""
TIME_NEXT_CLICK = """() => {
  const status = document.getElementById("status");
  window.clickTime = new Promise((resolve) => addEventListener("pointerup", () => {
    const start = performance.now();
    new MutationObserver((_, observer) => {
      if (!status.textContent.startsWith("Saved")) return;
      observer.disconnect();
      requestAnimationFrame(() => resolve(performance.now() - start));
    }).observe(status, {childList: true});
  }, {once: true}));
}"""
expect.set_options(timeout=1_000_000)


def report(times, server, doing):
    for name, own in times.items():
        print(f"  {name}: median, 95th percentile and worst in ms:", np.percentile(own, [50, 95, 100]).round())
    peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.pid}/status").read_text())[1]
    print(f"  peak memory after {doing}: {int(peak) // 1000} MB")


def move_about(page, count):
    times = defaultdict(list)
    for number in np.random.default_rng(0).integers(70, count - 20, 40).tolist():
        drawn, full = page.evaluate(MOVE, [number, None, True])
        times["jump"].append(drawn)
        times["jump, until the full picture"].append(full)
        time.sleep(0.5)  # a look at the frame
        for name, key, way in [("step back", "ArrowLeft", -1)] * 10 + [("step on", "ArrowRight", 1)] * 20:
            number += way
            times[name] += page.evaluate(MOVE, [number, key, False])
    return times


def track(page):
    page.keyboard.press("Home")
    page.mouse.move(450, 250)
    page.mouse.down()
    page.mouse.move(550, 350, steps=2)
    page.mouse.up()
    for key in ("Enter", "t"):
        page.keyboard.press(key)
    page.wait_for_timeout(10_000)
    page.get_by_label("Delete target 0").click()


def click_about(page, count):
    times = defaultdict(list)
    page.keyboard.press("c")
    expect(page.locator("#outlines")).to_have_attribute("aria-pressed", "true")
    for number in np.linspace(1, count - 2, 10).astype(int).tolist():
        page.evaluate(MOVE, [number, None, True])
        time.sleep(1)  # to aim
        for name, x in (("first click", 500), ("further click", 505), ("further click", 495)):
            page.evaluate(TIME_NEXT_CLICK)
            page.mouse.click(x, 300)
            times[name].append(page.evaluate("clickTime"))
    return times


def run(page, with_previews):
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "siamtrack", "ui", sys.argv[1], "--no-browser", "--project", f"{folder}/work"]
        start = time.perf_counter()
        server = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        try:
            page.goto(server.stdout.readline().split()[1])
            expect(page.locator("#stage")).to_have_attribute("data-frame", "0")
            if with_previews:
                expect(page.locator("#position")).not_to_contain_text("preparing")
            print(f"{'previews made' if with_previews else 'open'}: {time.perf_counter() - start:.1f} s")
            count = len(page.request.get(f"{page.url}video").json()["times"])
            report(move_about(page, count), server, "moving about")
            if with_previews:
                track(page)
                report({}, server, "tracking")
                report(click_about(page, count), server, "outlining with large")
        finally:
            server.terminate()
            server.wait()


if __name__ == "__main__":
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for with_previews in (False, True):
            run(browser.new_page(), with_previews)
