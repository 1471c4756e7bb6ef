"""Run the page's command, and use the page as a person would."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
from footages import table
from playwright.sync_api import expect

expect.set_options(timeout=30_000)


class Server:
    def __init__(self, *arguments, **options):
        command = [sys.executable, "-m", "siamtrack", "ui", "--no-browser", *map(str, arguments)]
        self._process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options)
        self.address = self._process.stdout.readline().split()[1]
        self.port = re.search(r":(\d+)/", self.address)[1]

    def close(self):
        self._process.kill()
        self._process.wait()
        self._process.stdout.close()


class Tab:
    """All that Playwright's page has, and what a person does in the editor."""

    def __init__(self, page, size=(640, 360)):
        self.page = page
        self.size = np.array(size)

    def __getattr__(self, name):
        return getattr(self.page, name)

    def open(self, address):
        self.goto(address)
        self.at_frame(0)
        return self

    def press(self, *keys):
        for key in keys:
            self.keyboard.press(key)

    def shows(self, selector, text):
        expect(self.locator(selector)).to_contain_text(text)

    def at_frame(self, number):
        expect(self.locator("#stage")).to_have_attribute("data-frame", str(number))

    def go(self, number):
        self.fill("#frame", str(number))
        self.press("Enter")
        self.at_frame(number)

    def on_screen(self, point):
        area = self.locator("#stage").bounding_box()
        room = np.array([area["width"], area["height"]])
        scale = (room / self.size).min()
        return ([area["x"], area["y"]] + room / 2 + scale * (np.array(point) - self.size / 2)).tolist()

    def start_drag(self, box):
        self.mouse.move(*self.on_screen(box[:2]))
        self.mouse.down()
        self.mouse.move(*self.on_screen(np.add(box[:2], box[2:])), steps=2)

    def drag(self, box):
        self.start_drag(box)
        self.mouse.up()

    def click_at(self, point, **options):
        self.mouse.click(*self.on_screen(point), **options)

    def draw(self, box, name):
        """With no pause before the first letter."""
        self.drag(box)
        self.keyboard.type(name)
        self.press("Enter")
        self.saved()

    def saved(self):
        self.shows("#status", "Saved")

    def finished(self):
        self.shows("#status", "Saved in")

    def model_reaches(self, condition):
        """The predicate must not be async: Playwright takes any promise for true."""
        model = self.evaluate_handle("async () => (await import('../../static/model.js')).model")
        self.wait_for_function(f"(model) => {condition}", arg=model)

    def track(self):
        frame = self.get_attribute("#stage", "data-frame")
        self.press("t")
        self.finished()
        self.model_reaches("!model.following")
        self.at_frame(frame)

    def has_names(self, *names):
        expect(self.locator("#targets span")).to_have_text(list(names))

    def box(self):
        return [float(value) for value in self.input_value("#box").split(",")]

    def download(self, kind, **fields):
        self.click("#menu summary")
        with self.expect_download() as coming:
            self.click(f"[data-export={kind}]")
            if fields:
                self.submit(f"#{kind}-options", **fields)
        expect(self.locator("#job")).to_be_hidden()
        return Path(coming.value.path()).read_bytes()

    def submit(self, dialog, **fields):
        for name, value in fields.items():
            self.fill(f"{dialog} [name={name}]", str(value))
        self.click(f"{dialog} [value=export]")

    def rows(self):
        return table(self.download("csv").decode())
