import json
import subprocess
import sys

import pytest

import avdialog
from support.commands import cli
from support.levels import GOLDEN

EXPECTED = json.loads((GOLDEN / "expected.json").read_text())


@pytest.mark.parametrize("model", EXPECTED)
def test_official_rules_match_the_official_scorer(model):
    predictions = GOLDEN / "predictions" / model
    done = cli(
        *("score", "avi", "--data", GOLDEN / "levels", "--predictions", predictions),
        *("--rules", "official", "--json"),
    )
    tasks = json.loads(done.stdout)["tasks"]
    assert done.exit_code == 0
    assert {name: task["score"] for name, task in tasks.items()} == pytest.approx(
        EXPECTED[model], abs=0.002
    )
    assert all(task["low"] <= task["score"] <= task["high"] for task in tasks.values())


def test_perfect_replies_get_100_under_strict_rules():
    report = avdialog.score("avi", GOLDEN / "levels", GOLDEN / "predictions" / "perfect")
    assert "rules:strict" in report["signature"]
    scores = [task["score"] for task in report["tasks"].values()]
    assert scores == pytest.approx([100] * 13, abs=0.002)
    assert report["summary"]["perception"] == pytest.approx(100, abs=0.002)
    assert report["summary"]["overall"] is None  # these rows have no AVC


def test_scoring_imports_no_heavy_library():
    code = (
        "import sys, avdialog; avdialog.score('avi', *sys.argv[1:]);"
        "print({'torch', 'evaluate', 'datasets', 'transformers', 'scipy'} & sys.modules.keys())"
    )
    arguments = [GOLDEN / "levels", GOLDEN / "predictions" / "messy"]
    assert subprocess.check_output([sys.executable, "-c", code, *arguments]).strip() == b"set()"
