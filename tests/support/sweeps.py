"""Plans and checkpoints for the `desk` of the sweeps' tests."""

import json
from pathlib import Path

BENCHMARKS = """
[[benchmarks]]
benchmark = "avi"
data = "levels"

[[benchmarks]]
benchmark = "qa"
data = "more.csv"
set = { choices = "a,b" }
"""
SERVED = """
[[models]]
name = "sft"
model = "openai:{checkpoint}"
checkpoints = "out/checkpoint-*"
"""


def plan(text=SERVED, benchmarks=BENCHMARKS):
    Path("plan.toml").write_text(text + benchmarks)
    return "plan.toml"


def checkpoints(*names, **steps):
    """Make folders under `out`. `steps` have their step in the Trainer's state."""
    for name in (*names, *steps):
        folder = Path("out", f"checkpoint-{name}" if isinstance(name, int) else name)
        folder.mkdir(parents=True, exist_ok=True)
        if name in steps:
            (folder / "trainer_state.json").write_text(json.dumps({"global_step": steps[name]}))


def scores(result):
    """The one task's score of each run, by its step and benchmark."""
    return {
        (run["step"], run["benchmark"]): run["report"]
        and round(next(iter(run["report"]["tasks"].values()))["score"])
        for run in result["runs"]
    }
