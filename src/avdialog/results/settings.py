"""The settings in which two runs differ."""

from collections.abc import Collection
from typing import Any

from avdialog.results.report import Report
from avdialog.runs.manifest import unequal

#: What a setting decides: the replies, how they are scored, the items, or none for certain.
ASKING, SCORING, DATA, SOFTWARE = "asking", "scoring", "data", "software"


def differing(first: Report, second: Report) -> list[dict[str, Any]]:
    """Each with its `name`, its `kind`, and its value in the `first` run and the `second`."""
    both = [task for task in first["tasks"] if task in second["tasks"]]
    ones, others = _settings(first, both), _settings(second, both)
    # Of an assessor that one run lacks, its name says enough.
    for role in ones[SCORING]["assessors"].keys() & others[SCORING]["assessors"].keys():
        for found, report in ((ones, first), (others, second)):
            record = report.made_from.run.manifest.assessors[role]
            found[SCORING][role] = {} if record.unavailable else record.settings
    return [
        {"name": name, "kind": kind, "first": one, "second": other}
        for kind in ones
        for name, one, other in unequal(ones[kind], others[kind])
    ]


def _settings(report: Report, tasks: Collection[str]) -> dict[str, dict[str, Any]]:
    benchmark, manifest = report.made_from.benchmark, report.made_from.run.manifest
    model, prompts, data = manifest.model, manifest.prompts, manifest.data
    scoring = {
        **benchmark.signed(),
        "assessors": {
            role: "unavailable" if record.unavailable else record.label
            for role, record in manifest.assessors.items()
        },
        "scorer": benchmark.scorer_version,
    }
    # Prompts and assessors are named by their content, wherever their files lie.
    told = {*scoring, *manifest.conditions, *benchmark.assessing, "prompts"}
    asking = {
        "model": model.label,
        **{name: value for name, value in model.settings.items() if name not in ("model", "drop")},
        "spec": None if model.settings.get("model") == model.label else model.settings.get("model"),
        "loaded": model.facts,
        "server": model.endpoints or None,
        "dropped": model.dropped or None,
        "prompts": f"{prompts.name}#{prompts.digest[:8]}" if prompts else "unknown",
        **manifest.conditions,
        "set": {name: value for name, value in manifest.settings.items() if name not in told},
        "repeats": manifest.repeats,
        "failed_as_wrong": "|failed:wrong|" in report["signature"],
    }
    if model.imported:
        asking |= {"spec": None, "made_elsewhere": True}
    items = {
        "data": data.source.name,
        "voice": data.source.voice,
        "tasks": list(report["tasks"]),
        "fingerprint": {task: data.tasks[task].fingerprint for task in tasks},
        "items": {task: report["tasks"][task]["items"] for task in tasks},
    }
    return {ASKING: asking, SCORING: scoring, DATA: items, SOFTWARE: {"version": manifest.versions}}
