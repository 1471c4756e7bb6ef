"""Run the manual's examples, in order, as a reader would.

Blocks marked `console` are not run: they install, train for hours, or need data that must be downloaded.
"""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from siamtrack.cli import _siamtrack

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r'^```(\w+)(?: title="(.*?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)


def commands(text):
    lines = (shlex.split(line, comments=True) for line in text.replace("\\\n", "").splitlines())
    return [words[1:] for words in lines if words[:1] == ["siamtrack"]]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(cli, clip, videos, page):
    shutil.copy(clip.path, "video.mp4")
    shutil.copytree(videos, "clips")
    names = {}
    for language, title, text in BLOCK.findall(page.read_text("utf-8")):
        if title:
            Path(title).write_text(text)
        elif language == "python":
            exec(text, names)
        for words in commands(text) if language in ("sh", "console") else ():
            known = {name for option in _siamtrack.get_command(None, words[0]).params for name in option.opts}
            assert {word for word in words if re.match(r"--?[a-z]", word)} <= known | {"--no-browser"}
            if language == "sh":
                cli(*words, check=True)
    if "centre" in names:  # the loop for porters
        assert names["centre"] == pytest.approx(clip.boxes[-1, :2] + clip.boxes[-1, 2:] / 2, abs=8)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
