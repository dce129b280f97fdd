"""`dive_open`: drawn scenes and synthetic speech, whose slots are exact."""

from typing import Any

from avdialog.benchmarks.dive.suite import avat, cat, cqi, ora, spi, vti
from avdialog.benchmarks.dive.suite.script import Script, Take
from avdialog.benchmarks.dive.suite.studio import Studio

__all__ = ["DEFAULT_SEED", "LICENCE", "NAME", "VERSION", "Studio", "count", "row", "scripts"]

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


def scripts(task: str, size: int, seed: int) -> list[Script]:
    """Write a task's scripts. A larger size begins with the same instances."""
    conditions = _CONDITIONS.get(task, (None,))
    return [
        _WRITERS[task](Take(task, seed, number, condition))
        for number in range(count(task, size) // len(conditions))
        for condition in conditions
    ]


def row(script: Script, studio: Studio | None = None) -> dict[str, Any]:
    """Build a script's dataset row. A renderer adds its `files` and changes nothing else."""
    take = script.take
    scenario = f"{take.task.lower()}-{take.number}"
    identifier = f"{scenario}-{take.condition}" if take.condition else scenario
    video = f"{take.task}/{identifier}.mp4"
    fields: dict[str, Any] = {
        "id": identifier,
        "task": take.task,
        "scenario": scenario,
        "condition": take.condition,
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
    return fields | {"files": {video: studio.video(script)}} if studio else fields
