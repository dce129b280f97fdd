"""The one line that names all that must agree for two scores to be ranked together."""

from avdialog.base.writing import digest
from avdialog.benchmarks.interface import Benchmark
from avdialog.runs.manifest import Manifest

#: The parts that every signature may have.
RESERVED = ("data", "tasks", "repeats", "voice", "prompts", "dropped", "failed", "scorer")


def signature(benchmark: Benchmark, manifest: Manifest, failed_as_wrong: bool) -> str:
    data, prompts = manifest.data, manifest.prompts
    tasks = {
        name: data.tasks[name]
        for name in benchmark.tasks
        if name in data.tasks and data.tasks[name].selected
    }
    whole = [name for name, task in tasks.items() if task.selected == task.available]
    selection = ",".join(
        name if name in whole else f"{name}={t.selected}" for name, t in tasks.items()
    )
    assessors = {
        role: "unavailable" if assessor.unavailable else assessor.label
        for role, assessor in sorted(manifest.assessors.items())
    }
    parts = {
        "data": f"{data.source.name}#{digest([task.fingerprint for task in tasks.values()])[:12]}",
        "tasks": "all" if len(whole) == len(benchmark.tasks) else selection,
        "repeats": manifest.repeats if manifest.repeats > 1 else None,
        "voice": data.source.voice,
        **benchmark.signed(),
        **dict(sorted(manifest.conditions.items())),
        "prompts": f"{prompts.name}#{prompts.digest[:8]}" if prompts else "unknown",
        **assessors,
        "dropped": ",".join(manifest.model.dropped),
        "failed": "wrong" if failed_as_wrong else None,
        "scorer": benchmark.scorer_version,
    }
    return "|".join(
        [benchmark.name, *(f"{name}:{value}" for name, value in parts.items() if value)]
    )
