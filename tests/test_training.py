import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from siamtrack import Tracker
from siamtrack.core.geometry import iou
from siamtrack.core.spec import ModelSpec, NetworkSpec, changed
from siamtrack.networks.checkpoints import load_network, read_tensors
from siamtrack.networks.folding import fold_for_good, fold_on_each_pass
from siamtrack.networks.siamese import SiameseNetwork
from siamtrack.training.batches import Batches
from siamtrack.training.corpus import Corpus
from siamtrack.training.ensemble import Ensemble
from siamtrack.training.learner import Learner
from siamtrack.training.optimizers import Optimizers
from siamtrack.training.recipe import RECIPES, Loss, check_recipe, load_recipe
from siamtrack.training.sources import load_subsets
from siamtrack.training.trainer import recipe_models
from siamtrack.zoo import find_model, weights_file

# SGD with sampled labels and live batch norm in the backbone has the most state to carry over.
RECIPE = """
extends = "finetune"
steps = 6
batch = 4
[loss]
labels = "anchor"
positive_overlap = 0.4
[optimizer]
kind = "{kind}"
unfreeze = 0.5
backbone_statistics = true
"""


@pytest.fixture(scope="module")
def pairs(videos, tmp_path_factory):
    recipe = load_recipe(batch=4)
    return Batches(Corpus(load_subsets(recipe, videos, tmp_path_factory.mktemp("frames"))), ModelSpec(), recipe)[0]


def weights(run):
    return read_tensors(Path(run, "checkpoint.pt"))["ensemble"]


def assert_same_weights(first, second):
    torch.testing.assert_close(weights(first), weights(second), rtol=0, atol=0)


@pytest.mark.parametrize("name", [path.stem for path in RECIPES.glob("*.toml")])
def test_shipped_recipes_suit_their_models(name):
    recipe = load_recipe(name, weights="base")
    models = recipe_models(recipe)
    check_recipe(recipe, [model.network for model in models.values()])
    assert next(iter(models)) == recipe.model


@pytest.mark.parametrize("ensemble", [True, False])
def test_the_fusion_loss_reaches_the_heads_only_without_ensemble_training(pairs, ensemble):
    network = SiameseNetwork(NetworkSpec())
    Ensemble(network, {}, Loss(ensemble=ensemble))(pairs)[1]["fusion"].backward()
    reached = {name.partition(".")[0] for name, parameter in network.named_parameters() if parameter.grad is not None}
    assert reached == ({"fusion"} if ensemble else {"fusion", "heads", "necks", "backbone"})


@pytest.mark.parametrize(
    ("name", "parts"),
    [("base", {}), ("siamrfl-r50", {"head": "depthwise"}), ("siamban-r50", {"head": "depthwise", "anchors": []})],
)
def test_every_trainable_parameter_changes_and_no_other(pairs, name, parts):
    torch.manual_seed(0)
    recipe = load_recipe(name, steps=4)
    loss = changed(recipe.loss, {"positive_overlap": 0.3}, "")
    options = changed(recipe.optimizer, {"weight_decay": 0.1, "unfreeze": 0.25, "frozen_layers": 8, "rate": 0.02}, "")
    spec = changed(NetworkSpec(), {"fusion": find_model(name).spec.network.fusion, **parts}, "")
    ensemble = Ensemble(SiameseNetwork(spec), {}, loss)
    state = read_tensors(weights_file("base"))
    ensemble.network.load_state_dict({k: v for k, v in state.items() if k.startswith("backbone")}, strict=False)
    optimizers = Optimizers(ensemble, changed(recipe, {"optimizer": options}, ""))
    before = {key: value.clone() for key, value in ensemble.network.named_parameters()}
    frozen = {key for key in before if key.startswith("backbone") and int(key.split(".")[2]) < 8}
    assert len(optimizers.all) == 2
    for step in range(4):
        optimizers.prepare(step)
        ensemble(pairs)[0].backward()
        assert optimizers.step()
        still = {key for key, value in ensemble.network.named_parameters() if torch.equal(value, before[key])}
        if step == 0:
            assert {key for key in before if key.startswith("backbone")} <= still
    assert still == frozen


def test_fine_tuning_gives_a_model_logs_and_validation(cli, videos, clip):
    Path("one").mkdir()
    for path in videos.glob("fish0.*"):
        shutil.copy(path, "one")
    outcome = cli(
        "train", videos, "-o", "run", "--steps", 2, "--batch", 4, "--validate", "one", "--loaders", 1, check=True
    )
    assert "run/models/base" in outcome.out and "72 boxes of 3 objects" in outcome.err
    tracker = Tracker("run/models/base")
    tracker.init(clip.frames[0], clip.boxes[0])
    assert iou(tracker.update(clip.frames[1]).box, clip.boxes[1]) > 0.6
    logs = EventAccumulator("run/logs").Reload()
    assert logs.Scalars("validation/score")[-1].value > 0.5 and logs.Scalars("train/iou")[-1].step == 2
    start, *_, end = logs.Scalars("validation/score")
    untrained = json.loads(cli("eval", "one", "--workers", 1, "--json").out)["trackers"]["base"]["overall"]["auc"]
    assert (start.step, end.step) == (0, 2) and start.value == pytest.approx(untrained, abs=0.01)
    assert ("beat" if end.value > start.value else "did not beat") in re.findall("The run (.*) its start", outcome.out)
    assert f"{end.value:.3f} against {start.value:.3f}" in outcome.out
    assert cli("train", videos, "-o", "run", "--steps", 3, "--batch", 4).err.endswith("another output folder\n")
    Path("run/checkpoint.pt").unlink()
    assert cli("train", videos, "-o", "run", "--weights", "run/models/base").refused("no checkpoint")


@pytest.mark.parametrize("kind", ["sgd", "adamw"])
def test_a_run_stopped_at_any_step_resumes_to_the_same_weights(cli, videos, monkeypatch, kind):
    Path("recipe.toml").write_text(RECIPE.format(kind=kind))
    command = "train", videos, "--recipe", "recipe.toml", "--checkpoint-seconds", 0, "-o"
    cli(*command, "unbroken", check=True)
    save = Learner.save_checkpoint

    def save_and_stop(learner):
        started = getattr(learner, "started", False)  # a run saves once before its first step
        learner.started = True
        save(learner)
        if started and learner.step < 6:
            raise KeyboardInterrupt

    monkeypatch.setattr(Learner, "save_checkpoint", save_and_stop)
    assert [cli(*command, "broken").status for _ in range(6)] == [130] * 5 + [0]
    assert_same_weights("unbroken", "broken")


def test_two_processes_train_and_resume_after_a_kill(cli, videos):
    Path("recipe.toml").write_text(RECIPE.format(kind="sgd"))
    launch = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
        "--nproc-per-node=2",
    ]
    arguments = ["train", str(videos), "--recipe", "recipe.toml", "--checkpoint-seconds", "0", "-o"]
    # The second process is killed as the backbone unfreezes. Both check that they hold the same weights at each step.
    Path("watched.py").write_text("""
import os, signal, sys, torch
from siamtrack.cli import main
from siamtrack.training.learner import Learner
learn = Learner.learn
def watched(self, pairs):
    mine = torch.cat([each.detach().flatten() for each in self.trainee.parameters()])
    both = [torch.empty_like(mine) for _ in range(2)]
    torch.distributed.all_gather(both, mine)
    assert torch.equal(*both)
    if sys.argv[-1] == "broken" and (self.group.rank, self.step) == (1, 3):
        os.kill(os.getpid(), signal.SIGKILL)
    return learn(self, pairs)
Learner.learn = watched
main()
""")
    subprocess.run([*launch, "watched.py", *arguments, "unbroken"], check=True)
    assert subprocess.run([*launch, "watched.py", *arguments, "broken"], capture_output=True).returncode
    assert read_tensors(Path("broken/checkpoint.pt"))["step"] == 3
    subprocess.run([*launch, "-m", "siamtrack", *arguments, "broken"], check=True)
    assert_same_weights("unbroken", "broken")


def test_losses_that_stay_infinite_stop_the_run_and_keep_a_good_checkpoint(cli, videos, monkeypatch):
    make = Batches.__getitem__

    def spoiled(batches, step):
        pairs = make(batches, step)
        return pairs._replace(size=pairs.size * torch.nan) if step == 1 or step >= 4 else pairs

    monkeypatch.setattr(Batches, "__getitem__", spoiled)
    outcome = cli("train", videos, "-o", "run", "--steps", 50, "--batch", 2, "--checkpoint-seconds", 0)
    assert outcome.status == 1 and "not finite for 10 steps" in outcome.err
    checkpoint = read_tensors(Path("run/checkpoint.pt"))
    assert (checkpoint["step"], checkpoint["skipped"]) == (4, 1)
    assert all(value.isfinite().all() for value in checkpoint["ensemble"].values())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("stepz = 3", "stepz"),
        ('model = "large"', "Siamese branch, base"),
        ("[optimizer]\nrate = -1", "optimizer.rate"),
        ("steps = many", "line 1"),
        ('extends = "recipe.toml"', "extends itself"),
        ('parts = "fusion"', "--weights"),
        ("[network]\nstages = [3, 1]", "rising order"),
        ('companions = ["siamban-r50"]', "companion"),
    ],
)
def test_bad_recipes_are_named(cli, videos, text, cause):
    Path("recipe.toml").write_text(text)
    assert cli("train", videos, "-o", "run", "--recipe", "recipe.toml").refused(cause)


def test_a_checkpoint_from_before_fields_were_added_resumes(cli, videos):
    command = "train", videos, "-o", "run", "--model", "nano", "--steps", 2, "--batch", 2
    cli(*command, check=True)
    state = read_tensors(Path("run/checkpoint.pt"))
    del state["identity"]["loss"]["impostor_boxes"], state["identity"]["augmentation"]["shade"]
    torch.save(state, "run/checkpoint.pt")
    assert "resuming at step 2" in cli(*command, check=True).err


def test_folding_changes_neither_outputs_nor_gradients(pairs):
    plain, folding, folded = (load_network(find_model("base").spec.network, weights_file("base")) for _ in range(3))
    fold_on_each_pass(folding)
    fold_for_good(folded)
    outputs = [network(pairs.template, pairs.size, pairs.search)[3].loc for network in (plain, folding, folded)]
    torch.testing.assert_close(outputs[1:], outputs[:1] * 2, atol=1e-3, rtol=0)
    gradients = [
        torch.autograd.grad(output.square().sum(), network.backbone.layers[11].bn2.weight)[0]
        for output, network in zip(outputs, (plain, folding), strict=False)
    ]
    assert torch.cosine_similarity(*gradients, 0) > 0.9999
