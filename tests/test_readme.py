import re
import shutil
from pathlib import Path

README = Path(__file__).parents[1] / "README.md"


def test_the_readmes_examples_run(cli, clip, capsys):
    shutil.copy(clip.path, "video.mp4")
    text = README.read_text()
    cli(*re.search(r"^siamtrack (track .*)", text, re.MULTILINE)[1].split(), check=True)
    exec(re.search(r"```python\n(.*?)```", text, re.DOTALL)[1], {})
    assert capsys.readouterr().out.count("\n") == len(clip.frames) - 1
    assert Path("boxes.csv").is_file() and Path("preview.mp4").is_file()
