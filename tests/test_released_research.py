"""A results folder, a tuning file and a checkpoint that siamtrack 0.2.1 wrote."""

import json
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest

from siamtrack import Tracker
from siamtrack.networks.checkpoints import read_tensors


@pytest.fixture(autouse=True)
def released(cli, monkeypatch):
    """The checkpoint is at step 1 of 2. Its run started from weights of zero, so that it packs small."""
    shutil.unpack_archive(Path(__file__).parent / "released/research-0.2.1.tar.xz")
    monkeypatch.delitem(sys.modules, "still", raising=False)  # another test has a module of that name


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_results_score_as_they_did_and_are_kept_or_reused(cli):
    before = contents("results")
    report = json.loads(cli("score", "clips", "results/clips/nano", "results/clips/Still", "--json", check=True).out)
    assert [each["overall"]["auc"] for each in report["trackers"].values()] == pytest.approx([38 / 42, 27 / 42])
    outcome = cli("eval", "clips", "--model", "nano", "still:Still", "--workers", 1, "--report", "page", check=True)
    assert "2 results are already there, 2 to run" in outcome.err  # nano's code has changed, and Still's has not
    assert before.items() < contents("results").items()


def test_a_tuning_file_keeps_its_trials_beside_new_ones(cli):
    def trials():
        with closing(sqlite3.connect("tuned.toml.trials")) as database:
            return database.execute("SELECT study_id, value FROM trials JOIN trial_values USING (trial_id)").fetchall()

    before = trials()
    Tracker("nano", settings="tuned.toml")
    cli("tune", "clips", "--model", "nano", "--workers", 1, "--trials", 1, "-o", "tuned.toml", check=True)
    assert len(before) == 2 and trials()[:-1] == before


def test_a_checkpoint_resumes(cli):
    options = "--model", "nano", "--weights", "flat.safetensors", "--steps", 2, "--batch", 2
    assert "resuming at step 1 of 2" in cli("train", "clips", "-o", "run", *options, check=True).err
    state = read_tensors(Path("run/checkpoint.pt"))
    assert {float(each["step"]) for each in state["optimizers"][0]["state"].values()} == {2}
