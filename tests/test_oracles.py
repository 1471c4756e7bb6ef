"""Published scores, from the benchmarks' real annotations and known trackers' raw results."""

import json
import re

import layouts
import pytest

from siamtrack.datasets.benchmarks import open_dataset
from siamtrack.evaluation.results.scoring import score


@pytest.fixture(scope="module")
def native(shared, tmp_path_factory):
    root = tmp_path_factory.mktemp("native")
    names = ("OTB100", "UAV123", "LaSOT", "VOT2019")
    return {name: layouts.from_oracle(shared / "oracles" / name, root / name) for name in names}


def test_every_published_score_to_three_decimals(cli, shared, native):
    metrics = {
        "OTB100": ["auc", "precision"],
        "LaSOT": ["auc", "norm_precision"],
        "UAV123": ["auc"],
        "VOT2019": ["eao"],
    }
    rows = [row for row in layouts.read_tsv(shared / "oracles/SOURCES.tsv") if row["verdict"] == "match"]
    assert len(rows) == 8
    for row in rows:
        benchmark, _, tracker = row["item"].split("/")
        # Each figure was published under one toolkit's rule, which the row names.
        rule = [f"--rule={name}" for name in re.findall(r"\((pysot|matlab|got10k)\)", row["recomputed"])]
        report = json.loads(cli("score", native[benchmark], shared / "oracles" / row["item"], "--json", *rule).out)
        found = [f"{report['trackers'][tracker]['overall'][metric]:.3f}" for metric in metrics[benchmark]]
        assert found == re.findall(r"0\.\d{3}", row["published"]), row["item"]
        assert not report["partial"]


def test_each_toolkits_rule_to_four_decimals(shared, native):
    datasets = {name: open_dataset(root) for name, root in native.items()}
    for row in layouts.read_tsv(shared / "oracles/SCORES.tsv"):
        benchmark, tracker, rule, *values = row.values()
        order = [3, 0, 1, 2] if benchmark == "VOT2019" else [0, 1, 3 if rule == "got10k" else 2]
        folders = {tracker: shared / "oracles" / benchmark / "results" / tracker}
        scores = score(datasets[benchmark], folders, None if benchmark == "VOT2019" else rule).scores(tracker)
        assert list(scores.values()) == pytest.approx([float(values[index]) for index in order], abs=6e-5), row


def test_otbs_attributes_have_their_published_counts(native):
    counts = {
        "IV": 38,
        "OPR": 63,
        "SV": 64,
        "OCC": 49,
        "DEF": 44,
        "MB": 29,
        "FM": 39,
        "IPR": 51,
        "OV": 14,
        "BC": 31,
        "LR": 9,
    }
    sequences = open_dataset(native["OTB100"]).sequences
    assert {name: sum(name in each.attributes for each in sequences) for name in counts} == counts
    assert sum(len(each.boxes) for each in sequences) == 59_035
