"""The one line that names all that must agree for two scores to be ranked together."""

from avdialog.base.writers import digest
from avdialog.benchmarks.base import Benchmark
from avdialog.reports.provenance import ignored_inputs
from avdialog.runs.manifest import AssessorRecord, Manifest
from avdialog.runs.model_identity import CAPTIONER, MODEL, signature_suffix

#: The parts that every signature may have.
RESERVED = (
    *("data", "tasks", "repeats", "voice", "prompts"),
    *("dropped", "dropped_by", "failed", "scorer"),
)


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
    assessors = {role: signed_label(each) for role, each in sorted(manifest.assessors.items())}
    parts = {
        "data": f"{data.source.name}#{digest([task.fingerprint for task in tasks.values()])[:12]}",
        "tasks": "all" if len(whole) == len(benchmark.tasks) else selection,
        "repeats": manifest.repeats if manifest.repeats > 1 else None,
        "voice": data.source.voice,
        **benchmark.signed(),
        **dict(sorted(signed_conditions(manifest).items())),
        "prompts": f"{prompts.name}#{prompts.digest[:8]}" if prompts else "unknown",
        **assessors,
        "dropped": ",".join(sorted({*manifest.model.dropped, *ignored_inputs(manifest)})),
        # Counts show only some of what was lost, so this is not quite a run with `--drop`.
        "dropped_by": "server" if ignored_inputs(manifest) else None,
        "failed": "wrong" if failed_as_wrong else None,
        "scorer": benchmark.scorer_version,
    }
    return "|".join(
        [benchmark.name, *(f"{name}:{value}" for name, value in parts.items() if value)]
    )


def signed_label(assessor: AssessorRecord) -> str:
    if assessor.unavailable:
        return "unavailable"
    answers = assessor.answers
    return (
        assessor.label
        + signature_suffix(answers.get(MODEL))
        + signature_suffix(answers.get(CAPTIONER), "see_")
    )


def signed_conditions(manifest: Manifest) -> dict[str, str]:
    """The simulated user's names the models that answered for it, like a judge's label."""
    conditions, answers = dict(manifest.conditions), manifest.answers
    if "user" in conditions:
        conditions["user"] += signature_suffix(answers.get("user"))
        conditions["user"] += signature_suffix(answers.get("emotion"), "emotion_")
    return conditions
