"""The settings in which two runs differ."""

from collections.abc import Collection
from typing import Any

from avdialog.results.media_digests import replaced_media
from avdialog.results.origins import ignored
from avdialog.results.report import Report
from avdialog.results.signature import signed_conditions, signed_label
from avdialog.runs.manifest import unequal

#: What a setting decides: the replies, how they are scored, the items, or none of these for sure.
ASKING, SCORING, DATA, OTHER = "asking", "scoring", "data", "other"


def differing(first: Report, second: Report, keys: Collection[str]) -> list[dict[str, Any]]:
    """Each with its `name`, its `kind`, and its value in the `first` run and the `second`.

    `keys` are the shared items. An assessor that saw none of them decides no compared score.
    """
    both = [task for task in first["tasks"] if task in second["tasks"]]
    ones, others = _settings(first, both), _settings(second, both)
    made = first.made_from, second.made_from
    assessors = [each.run.manifest.assessors for each in made]
    for role in {**assessors[0], **assessors[1]}:
        verdicts = (trial.evidence.verdicts.get(role, ()) for each in made for trial in each.trials)
        kind = SCORING if any(key in keys for some in verdicts for key in some) else OTHER
        records = [each.get(role) for each in assessors]
        for found, record in zip((ones, others), records, strict=True):
            if record:
                found[kind][role] = signed_label(record)
                # Of an assessor that one run lacks, its name says enough.
                if all(each and not each.unavailable for each in records):
                    found[kind] |= {f"{role}.{name}": at for name, at in record.settings.items()}
    for task, names in replaced_media(first, second).items():
        others[DATA][f"media.{task}"] = f"other bytes for {len(names)} of the items, as {names[0]}"
        ones[DATA][f"media.{task}"] = "its own"
    # A snapshot is no news in one run, but is between two that both name theirs.
    answered = first["answered_by"], second["answered_by"]
    for party in (party for party in answered[0] if party in answered[1]):
        for found, own in zip((ones, others), answered, strict=True):
            kind = OTHER if party.partition(".")[0] in assessors[0] else ASKING
            found[kind][f"answered_by.{party}"] = ", ".join(sorted(own[party]))
    return [
        {"name": name, "kind": kind, "first": one, "second": other}
        for kind in ones
        for name, one, other in unequal(ones[kind], others[kind])
    ]


def _settings(report: Report, tasks: Collection[str]) -> dict[str, dict[str, Any]]:
    benchmark, manifest = report.made_from.benchmark, report.made_from.run.manifest
    model, prompts, data = manifest.model, manifest.prompts, manifest.data
    scoring = {**benchmark.signed(), "scorer": benchmark.scorer_version}
    # Prompts and assessors are named by their content, wherever their files lie.
    told = {*scoring, *manifest.conditions, *benchmark.assessing, "prompts"}
    asking = {
        "model": model.label,
        **{name: value for name, value in model.settings.items() if name not in ("model", "drop")},
        "spec": None if model.settings.get("model") == model.label else model.settings.get("model"),
        "loaded": model.facts,
        "server": model.endpoints or None,
        "dropped": model.dropped or None,
        "dropped_by_server": ignored(manifest) or None,
        "prompts": f"{prompts.name}#{prompts.digest[:8]}" if prompts else "unknown",
        **signed_conditions(manifest),
        "set": {name: value for name, value in manifest.settings.items() if name not in told},
        "repeats": manifest.repeats,
        "failed_as_wrong": "|failed:wrong|" in report["signature"],
    }
    if model.imported:
        asking |= {"spec": None, "made_elsewhere": True}
    items = {
        "data": data.source.name,
        "data_voice": data.source.voice,
        "tasks": list(report["tasks"]),
        "fingerprint": {task: data.tasks[task].fingerprint for task in tasks},
        "items": {task: report["tasks"][task]["items"] for task in tasks},
    }
    return {ASKING: asking, SCORING: scoring, DATA: items, OTHER: {"version": manifest.versions}}
