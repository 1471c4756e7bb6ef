from pathlib import Path

import layouts

from siamtrack.core.spec import read_table
from siamtrack.evaluation.studies.ablation import STUDIES


def test_one_command_trains_runs_and_tabulates_every_variant(cli, videos):
    for name in ("Bolt2", "Coke"):
        layouts.otb(Path("data"), name, 3)
    options = "--recipe", "finetune", "--steps", 2, "--batch", 2, "--workers", 2
    out = cli("ablate", videos, "data", "-o", "run", *options, check=True).out
    assert Path("run/tables.md").read_text().strip() == out.strip()
    rows = [row for study in STUDIES.values() for row in study]
    assert all(f"### {title}" in out for title in STUDIES) and all(f"| {row.label} |" in out for row in rows)
    assert len(list(Path("run/results").iterdir())) == len({row.variant for row in rows})
    assert {path.parent.name for path in Path("run").glob("*/checkpoint.pt")} == {row.variant.run for row in rows}
    network = read_table(Path("run/ensemble/models/residual-13-sum/model.json"))["network"]
    assert (network["fusion"], network["stages"]) == ("residual", [1, 3])
