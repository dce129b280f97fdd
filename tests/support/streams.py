"""Small DIVE layouts, and models that a test scripts."""

import json
import sys
from types import ModuleType

import numpy as np

import avdialog
from avdialog.benchmarks.registry import make_benchmark
from avdialog.media.sound import Sound
from support.commands import journal


def tone(seconds, rate=16_000):
    return (0.3 * np.sin(np.arange(round(seconds * rate)) * 2765 / rate)).astype(np.float32)


def beeps(path, spans, seconds, rate=16_000):
    samples = np.zeros(round(seconds * rate), np.float32)
    for start, end in spans:
        samples[round(start * rate) : round(end * rate)] = tone(end - start, rate)
    path.write_bytes(Sound(samples[None], rate).wav())
    return path.name


def layout(folder, count=1, duration=4, **inputs):
    slot = {"start": 0, "end": duration, "expect": "speak", "reference": "hidden-answer"}
    row = {"task": "CQI", "duration": duration, "instruction": "Watch.", "slots": [slot], **inputs}
    rows = (json.dumps({"id": f"i{n}", "scenario": f"s{n}", **row}) for n in range(count))
    (folder / "items.jsonl").write_text("\n".join(rows))


def scripted(monkeypatch, made):
    """A `python:` spec for this object."""
    module = ModuleType("scripted_stream")
    module.make = lambda: made
    monkeypatch.setitem(sys.modules, module.__name__, module)
    return f"python:{module.__name__}:make"


class Stepper:
    """A duplex object whose steps are one function."""

    clock = "virtual"

    def __init__(self, step, **more):
        self.instructions = []
        vars(self).update(step=step, **more)

    def start(self, instruction):
        self.instructions.append(instruction)
        return self


def play(folder, model, out="run", settings=None, benchmark="dive", **options):
    """The report, and each instance's last final line."""
    report = avdialog.run(benchmark, model, folder / out, data=folder, settings=settings, **options)
    finals = {line["key"]: line for line in lines(folder, out) if line["step"] == "final"}
    return report, [finals[key] for key in sorted(finals)]


def read_predictions(path, dataset, recogniser, **settings):
    benchmark = make_benchmark("dive", {"recogniser": recogniser, **settings})
    return benchmark.bound_format.read_predictions(path, dataset)


def lines(folder, out="run"):
    return journal(folder / out / "replies")


def said(line):
    return [(each["start"], each["end"], each["text"]) for each in line["output"]["utterances"]]
