"""A few settings of `bench/coverage.py`, seeded, with fewer trials and resamples."""

import runpy
from dataclasses import replace

import pytest

from support.cases import ROOT

BENCH = runpy.run_path(str(ROOT / "bench" / "coverage.py"))
World, (LEAST, MOST) = BENCH["World"], BENCH["BAND"]
WORLDS = [
    World(groups=20, sizes=(1, 12)),
    World("rated 1 to 5", 12, (1, 4), level=0.95),
    World("1 - tanh(RMSE)", 20, (1, 6)),
    World("continuous", 10, (1, 3), aggregate="sensation"),
]


@pytest.fixture(autouse=True)
def _fewer_resamples(monkeypatch):
    for module in ("statistics", "differences"):
        monkeypatch.setattr(f"avdialog.scoring.{module}.RESAMPLES", 200)


@pytest.mark.parametrize("world", WORLDS, ids=str)
def test_intervals_cover_the_truth(world):
    covered = BENCH["coverage"](world, 500)
    assert all(LEAST <= share <= MOST for share in covered.values()), covered


def test_one_model_is_seldom_called_different_and_a_better_one_is():
    world = World("continuous", 20, (1, 3), aggregate="perception")
    assert BENCH["called_different"](replace(world, gain=0), 300) <= 7
    assert BENCH["called_different"](replace(world, gain=0.5), 20) >= 80
