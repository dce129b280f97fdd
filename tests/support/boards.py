"""Small references, runs on them, and their submissions."""

import json
from pathlib import Path

import avdialog
from avdialog.leaderboard.submit import submit
from support.levels import YES_NO, row, write_levels, write_predictions

#: The tasks of `references`. Both have 20 items, whose answers are all "yes".
TASKS = ("ASQA", "AVH")
ITEMS = 20


def references(folder, items=ITEMS, label="yes"):
    rows = [
        row(label, str(n), text=f"Question {n}?", options=YES_NO, audio_list=["./input/a.wav"])
        for n in range(items)
    ]
    return write_levels(folder, **dict.fromkeys(TASKS, rows))


def scored_run(data, folder, right, tasks=TASKS, items=ITEMS):
    """A run that gets the first `right` items of each task right."""
    replies = ["yes"] * right + ["no"] * (items - right)
    predictions = write_predictions(folder / "predictions", **dict.fromkeys(tasks, replies))
    avdialog.score("avi", data, predictions, out=folder / "run", tasks=tasks)
    return folder / "run"


def submitted(run, to, name=None, **options):
    return Path(submit(avdialog.report(run).result, to, name=name, **options))


def submission(data, folder, name, right, tasks=TASKS):
    """A file in a folder of its own under `folder`."""
    own = folder / f"made-{len(list(folder.glob('made-*')))}"
    return submitted(scored_run(data, own, right, tasks), own, name)


def edited(file, change, to=None):
    """A copy, after `change` has altered its record in place."""
    record = json.loads(file.read_text())
    change(record)
    to = to or file.with_name(f"edited-{len(list(file.parent.iterdir()))}.json")
    to.write_text(json.dumps(record))
    return to
