"""Rows of DIVE's `items.jsonl`, and recordings of replies whose times are known."""

import json

import numpy as np

from avdialog.media.sound import Sound

RATE = 16_000


def slot(start, end, expect="speak", **more):
    reference = "" if expect == "silent" else "blue"
    return {"start": start, "end": end, "expect": expect, "reference": reference} | more


def row(name="a", task="VTI", **more):
    told = {"duration": 10, "instruction": "Tell me when.", "slots": [slot(2, 4)]}
    return {"id": name, "task": task} | told | more


def write_rows(path, *rows):
    """A text among the rows is written as it is."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{r if isinstance(r, str) else json.dumps(r)}\n" for r in rows))
    return path


def track(seconds, *placed):
    """Silence with each `(start, samples)` in it."""
    samples = np.zeros(round(seconds * RATE), np.float32)
    for start, clip in placed:
        samples[round(start * RATE) :][: len(clip)] += clip
    return samples


def write_wav(path, *channels, rate=RATE):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(Sound(np.array(channels, np.float32), RATE).resampled(rate).wav())
    return path
