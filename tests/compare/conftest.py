import json

import pytest

import avdialog
from support.levels import YES_NO, rows, write_levels, write_predictions


@pytest.fixture
def marked(tmp_path):
    """Score AVI-Bench replies whose marks a test chooses: `AVM="110"` is right, right, wrong."""

    def score(name, label="yes", rules=None, **tasks):
        entries = {
            task: rows([label] * len(marks), options=YES_NO) for task, marks in tasks.items()
        }
        said = {"1": "yes", "0": "no", "-": ...}
        replies = {task: [said[mark] for mark in marks] for task, marks in tasks.items()}
        data = write_levels(tmp_path / "data" / name, **entries)
        predictions = write_predictions(tmp_path / "said" / name, **replies)
        return avdialog.score("avi", data, predictions, out=tmp_path / name, rules=rules)

    return score


@pytest.fixture
def streamed(tmp_path):
    """Score DIVE replies that start so many seconds into each window; None is silence."""
    checks = {"accept": [["blue"]], "reject": []}
    speak = {"start": 2, "end": 6, "expect": "speak", "reference": "blue", "checks": checks}
    quiet = {"start": 20, "end": 24, "expect": "silent", "reference": ""}

    def score(name, delays):
        head = {"task": "VTI", "duration": 30, "instruction": "Watch.", "slots": [speak, quiet]}
        items = [{"id": str(n), "scenario": str(n), **head} for n in range(len(delays))]
        said = [
            {
                "id": str(n),
                "utterances": []
                if at is None
                else [{"start": 2 + at, "end": 3 + at, "text": "Blue."}],
            }
            for n, at in enumerate(delays)
        ]
        for file, entries in (("items", items), (name, said)):
            (tmp_path / f"{file}.jsonl").write_text("\n".join(map(json.dumps, entries)))
        return avdialog.score("dive", tmp_path, tmp_path / f"{name}.jsonl", out=tmp_path / name)

    return score
