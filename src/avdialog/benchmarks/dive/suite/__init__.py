"""`dive_open`: drawn scenes and synthetic speech, whose slots are exact."""

from typing import Any

from avdialog.benchmarks.dive.suite import avat, cat, cqi, ora, spi, vti
from avdialog.benchmarks.dive.suite.script import DiveRenderer, InstanceScript, InstanceSpec

# Raise it with any change to the instructions, slots or media that a seed gives.
VERSION = 1
DEFAULT_SEED = 0
NAME = f"dive_open@{VERSION}"
LICENCE = "avdialog evaluation-only terms"

_WRITERS = {
    "VTI": vti.write,
    "SPI": spi.write,
    "CQI": cqi.write,
    "ORA": ora.write,
    "AVAT": avat.write,
    "CAT": cat.write,
}
_CONDITIONS = {"ORA": ora.CONDITIONS, "AVAT": avat.CONDITIONS}


def count(task: str, size: int) -> int:
    """Round `size` up to whole scenarios."""
    return size + -size % len(_CONDITIONS.get(task, (None,)))


def scripts(task: str, size: int, seed: int) -> list[InstanceScript]:
    """Write a task's scripts. A larger size begins with the same instances."""
    conditions = _CONDITIONS.get(task, (None,))
    return [
        _WRITERS[task](InstanceSpec(task, seed, number, condition))
        for number in range(count(task, size) // len(conditions))
        for condition in conditions
    ]


def row(script: InstanceScript, renderer: DiveRenderer | None = None) -> dict[str, Any]:
    """Build a script's dataset row. A renderer adds its `files` and changes nothing else."""
    spec = script.spec
    scenario = f"{spec.task.lower()}-{spec.number}"
    identifier = f"{scenario}-{spec.condition}" if spec.condition else scenario
    video = f"{spec.task}/{identifier}.mp4"
    fields: dict[str, Any] = {
        "id": identifier,
        "task": spec.task,
        "scenario": scenario,
        "condition": spec.condition,
        "source": NAME,
        "licence": LICENCE,
        "lang": "en",
        "duration": script.duration,
        "instruction": script.instruction,
        "video": video,
        "transcript": [
            {"start": line.start, "end": line.end, "text": line.text} for line in script.lines
        ],
        "slots": [slot.record() for slot in script.slots],
    }
    return fields | {"files": {video: renderer.video(script)}} if renderer else fields
