"""The page, driven in headless Chromium against the real command."""

import io
import re
import shutil
import sqlite3
import subprocess
import sys
import urllib.error
import urllib.request
import zipfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from footages import encode, moving, shades, table, wipe
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from siamtrack.core.geometry import iou
from siamtrack.formats.project import Project
from siamtrack.formats.targets import Keyframe, Target
from siamtrack.media.video import VideoFile

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
NAME = '<img src=x onerror="alert(1)">'
expect.set_options(timeout=30_000)


@pytest.fixture
def serve(tmp_path):
    """Start the command on a video, after killing any that this test started before."""
    running = []

    def start(video):
        for process in running:
            process.kill()
            process.communicate()
        running.clear()
        if video:
            command = [sys.executable, "-m", "siamtrack", "ui", video, "--no-browser", "--project", tmp_path / "work"]
            running.append(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
            return running[0].stdout.readline().split()[1]

    yield start
    start(None)


@pytest.fixture
def page():
    if not CHROMIUM:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        offline = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        page, faults = playwright.chromium.launch(executable_path=CHROMIUM, args=offline).new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda each: re.match(r"(blob:)?http://127.0.0.1:", each.url) or faults.append(each.url))
        yield page
    assert not faults


def at_frame(page, number):
    expect(page.locator("#stage")).to_have_attribute("data-frame", str(number))


def drag(page, box, size=(640, 360)):
    area = page.locator("#stage").bounding_box()
    scale = min(area["width"] / size[0], area["height"] / size[1])
    corner = np.array([area["x"] + area["width"] / 2, area["y"] + area["height"] / 2]) - scale * np.array(size) / 2
    page.mouse.move(*(corner + scale * np.array(box[:2])))
    page.mouse.down()
    page.mouse.move(*(corner + scale * np.add(box[:2], box[2:])), steps=3)
    with page.expect_response("**/edit"):
        page.mouse.up()


def finished(page):
    expect(page.locator("#track")).to_have_text("Track")
    expect(page.locator("#track")).to_be_disabled()


def download(page, kind):
    page.click("#export summary")
    with page.expect_download() as coming:
        page.click(f"[data-export={kind}]")
    return Path(coming.value.path()).read_bytes()


def rows(page):
    return table(download(page, "csv").decode())


def test_the_whole_flow(page, serve, clip, tmp_path):
    encode(video := tmp_path / "a.mp4", [frame * (not 15 <= number < 18) for number, frame in enumerate(clip.frames)])
    page.goto(serve(video))
    at_frame(page, 0)
    drag(page, clip.boxes[0])
    expect(page.get_by_label("Name of target 0")).to_be_focused()
    page.keyboard.type(NAME)
    page.keyboard.press("Enter")
    page.keyboard.press("t")
    finished(page)
    tracked = rows(page)
    assert tracked[:, 8].nonzero()[0].tolist() == [15, 16, 17] and iou(tracked[:15, 3:7], clip.boxes[:15]).min() > 0.6

    page.keyboard.press("Home")
    page.keyboard.press("d")
    at_frame(page, 15)
    expect(page.locator("#targets output")).to_have_text("lost")
    page.fill("#frame", "8")
    page.keyboard.press("Enter")
    at_frame(page, 8)
    page.keyboard.press("k")
    expect(page.locator("#targets output")).to_have_text("keyframe")
    finished(page)
    confirmed = rows(page)

    # A correction changes the rows back to the keyframe before it, and no others.
    page.keyboard.press("Shift+ArrowRight")
    page.keyboard.press("ArrowRight")
    at_frame(page, 19)
    page.keyboard.down("Shift")
    drag(page, smaller := clip.boxes[19] + [8, 4, -16, -8])
    page.keyboard.up("Shift")
    expect(page.locator("#targets output")).to_have_text("keyframe")
    finished(page)
    corrected = rows(page)
    assert corrected[:9].tolist() == confirmed[:9].tolist() and corrected[12].tolist() != confirmed[12].tolist()
    np.testing.assert_allclose(corrected[19, 3:7], smaller, atol=1)

    page.keyboard.press("Control+z")
    expect(page.locator("#redo")).to_be_enabled()
    assert rows(page).tolist() == confirmed.tolist()
    page.reload()
    at_frame(page, 19)
    page.goto(serve(video))
    expect(page.get_by_label("Name of target 0")).to_have_value(NAME)
    page.keyboard.press("Control+Shift+z")
    expect(page.locator("#redo")).to_be_disabled()
    assert rows(page).tolist() == corrected.tolist()

    assert b'label="&lt;img' in download(page, "cvat") and b'"bbox"' in download(page, "coco")
    assert download(page, "jsonl").count(b"\n") == 24 and download(page, "plot").startswith(b"\x89PNG")
    assert "gt/gt.txt" in zipfile.ZipFile(io.BytesIO(download(page, "mot"))).namelist()
    assert "data.yaml" in zipfile.ZipFile(io.BytesIO(download(page, "yolo"))).namelist()
    for kind in ("stabilise", "render"):
        (tmp_path / "preview.mp4").write_bytes(download(page, kind))
        page2 = page.context.browser.new_page()
        page2.goto((tmp_path / "preview.mp4").as_uri())
        page2.wait_for_function("document.querySelector('video').ended")
        assert page2.evaluate("document.querySelector('video').duration") == pytest.approx(24 / 25, abs=0.05)


def test_several_targets_backwards_and_out_of_sight(page, serve, clip):
    page.goto(serve(clip.path))
    at_frame(page, 0)
    page.keyboard.press("Shift+ArrowRight")
    at_frame(page, 10)
    for number, box in enumerate([clip.boxes[10], (400, 200, 60, 60)]):
        drag(page, box)
        expect(page.get_by_label(f"Name of target {number}")).to_be_focused()
    page.keyboard.press("Escape")
    page.keyboard.press("End")
    at_frame(page, 23)
    for key in ("o", "ArrowUp", "b", "t"):
        page.keyboard.press(key)
        page.wait_for_load_state("networkidle")
    expect(page.locator("#backward")).to_contain_text("Start at")
    finished(page)
    found = rows(page)
    fish, other = found[found[:, 2] == 0], found[found[:, 2] == 1]
    assert iou(fish[:, 3:7], clip.boxes).min() > 0.55 and other[:, 0].tolist() == list(range(10, 24)) and other[-1, 8]
    page.get_by_label("Delete target 1").click()
    expect(page.locator("#targets li")).to_have_count(1)


def test_a_jump_shows_the_frames_preview_and_then_its_full_picture(page, serve, tmp_path):
    def shown():
        return page.evaluate("""async () => {
          const { image } = (await import("./static/model.js")).model, stage = document.getElementById("stage");
          return [image.width, stage.getContext("2d").getImageData(stage.width / 2, stage.height / 2, 1, 1).data[1]];
        }""")

    def jump(number):
        with page.expect_request(f"**/frames/{number}"):
            page.fill("#frame", str(number))
            page.keyboard.press("Enter")
        at_frame(page, number)

    levels, held = shades(video := tmp_path / "a.mp4"), []
    page.route(re.compile(r"frames/\d+$"), lambda route: held.append(route))
    address = serve(video)
    while status(f"{address}previews")[1] != b"1.0":
        page.wait_for_timeout(100)
    page.goto(address)
    at_frame(page, 0)
    for number in (90, 130):
        jump(number)
        expect(page.locator("#hint")).to_contain_text("Loading the full picture")
        assert shown() == [640, pytest.approx(levels[number], abs=3)]
    for route in held:  # the first has been given up, and must not replace the frame on show
        route.continue_()
    expect(page.locator("#stage")).to_have_attribute("data-rough", "false")
    at_frame(page, 130)
    assert shown() == [1280, pytest.approx(levels[130], abs=3)]
    expect(page.locator("#error")).to_be_hidden()


def status(address, data=None, **headers):
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
            urllib.request.Request(address, data, headers)
        ) as response:
            return response.status, response.read()
    except urllib.error.HTTPError as error:
        return error.code, error.read()


def test_the_server_answers_only_its_own_page(serve, clip, cli, tmp_path):
    address = serve(clip.path)
    root = address.rsplit("/", 2)[0]
    code, data = status(f"{address}frames/7")
    errors = [np.abs(np.asarray(Image.open(io.BytesIO(data)), int) - frame).mean() for frame in clip.frames]
    assert code == 200 and np.argmin(errors) == 7
    assert {status(root + path)[0] for path in ("/", "/state", "/frames/0", "/static/main.js")} == {404}
    assert {status(address + path)[0] for path in ("static/../app.py", "static/%2e%2e/app.py", "frames/-1")} == {404}
    assert status(f"{address}state", Host="example.test")[0] == 400
    assert status(f"{address}undo", b"", Origin="http://example.test")[0] == 403
    assert status(f"{address}frames/0", **{"Sec-Fetch-Site": "cross-site"})[0] == 403
    assert status(f"{address}frames/24")[0] == 400
    for body in (b"{", b'{"edit": "add", "frame": 0, "box": [0, 0, 0, 0]}', b'{"edit": "remove", "target": 5}'):
        assert status(f"{address}edit", body)[0] == 400
    assert cli("ui", clip.path, "--project", tmp_path / "work").refused("open in another page")


def test_a_file_that_is_not_this_videos_project_is_left_alone(cli, clip):
    encode(Path("other.mp4"), moving(5))
    Project(Path("other"), VideoFile(Path("other.mp4"))).close()
    shutil.copy("other", "later")
    with closing(sqlite3.connect("later")) as database:
        database.execute("PRAGMA user_version = 2")
    Path("notes").write_text("notes" * 100)
    for name, cause in (("other", "belongs to other.mp4"), ("later", "version 2"), ("notes", "no project")):
        before = Path(name).read_bytes()
        assert cli("ui", clip.path, "--project", name).refused(cause) and Path(name).read_bytes() == before


def test_a_project_that_counted_a_video_only_up_to_its_damage_opens(tmp_path):
    encode(video := tmp_path / "a.ts", moving(300), options={"g": "5", "qp": "1"})
    wipe(video)
    video.write_bytes((data := video.read_bytes())[: len(data) // 2])
    with closing(Project(tmp_path / "work", VideoFile(video))) as earlier:
        earlier.save({0: Target("fish", (Keyframe(7, (10, 10, 20, 20)),))})
    video.write_bytes(data)
    with closing(Project(tmp_path / "work", VideoFile(video))) as project:
        assert project.targets == earlier.targets and project.count > earlier.count + 100
