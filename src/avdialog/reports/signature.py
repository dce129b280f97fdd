"""Signatures: everything that must agree for two scores to be ranked together."""

import re
from dataclasses import dataclass

from avdialog.base.writers import digest
from avdialog.benchmarks.base import Benchmark
from avdialog.reports.provenance import ignored_inputs
from avdialog.runs.manifest import AssessorRecord, Manifest
from avdialog.runs.model_identity import CAPTIONER, MODEL, signature_suffix


@dataclass(frozen=True)
class Signature:
    """The conditions of a score, as named parts.

    A value may hold `|` or `:`, so two signatures can differ and yet have the same text.

    >>> signature = Signature("avi", (("voice", "a|rules:strict"), ("scorer", "1")))
    >>> str(signature), signature.get("rules")
    ('avi|voice:a|rules:strict|scorer:1', None)
    """

    benchmark: str
    parts: tuple[tuple[str, str], ...]

    def __str__(self) -> str:
        return "|".join(self.segments())

    def segments(self) -> list[str]:
        """Return the benchmark's name, then each part as `NAME:VALUE`."""
        return [self.benchmark, *(f"{name}:{value}" for name, value in self.parts)]

    def get(self, name: str) -> str | None:
        """Return the value of a part, or None if the signature has no such part."""
        return dict(self.parts).get(name)

    def is_subset(self, other: "Signature") -> bool:
        """Return whether `other` is of the same benchmark and has every part of this one."""
        return self.benchmark == other.benchmark and set(self.parts) <= set(other.parts)

    @property
    def key(self) -> str:
        """An id for URLs: the text, escaped so that no other signature has the same."""
        escaped = tuple(
            (re.sub(r"[\\|:]", r"\\\g<0>", name), re.sub(r"[\\|]", r"\\\g<0>", value))
            for name, value in self.parts
        )
        return str(Signature(self.benchmark, escaped))


def make_signature(benchmark: Benchmark, manifest: Manifest, failed_as_wrong: bool) -> Signature:
    """Return a run's signature. `failed_as_wrong` says whether a failure was scored as wrong."""
    data, prompts = manifest.data, manifest.prompts
    tasks = {
        name: data.tasks[name]
        for name in benchmark.task_names
        if name in data.tasks and data.tasks[name].selected
    }
    whole = [name for name, task in tasks.items() if task.selected == task.available]
    selection = ",".join(
        name if name in whole else f"{name}={t.selected}" for name, t in tasks.items()
    )
    assessors = {role: signed_label(each) for role, each in sorted(manifest.assessors.items())}
    parts = {
        "data": f"{data.source.name}#{digest([task.fingerprint for task in tasks.values()])[:12]}",
        "tasks": "all" if len(whole) == len(benchmark.task_names) else selection,
        "repeats": manifest.repeats if manifest.repeats > 1 else None,
        "voice": data.source.voice,
        **benchmark.settings.signed("scores"),
        **dict(sorted(signed_conditions(manifest).items())),
        "prompts": f"{prompts.name}#{prompts.digest[:8]}" if prompts else "unknown",
        **assessors,
        "dropped": ",".join(sorted({*manifest.model.dropped, *ignored_inputs(manifest)})),
        # Counts show only some of what was lost, so this is not quite a run with `--drop`.
        "dropped_by": "server" if ignored_inputs(manifest) else None,
        "failed": "wrong" if failed_as_wrong else None,
        "scorer": benchmark.scorer_version,
        "code": benchmark.source_file and benchmark.source_file.digest[:8],
    }
    return Signature(benchmark.name, tuple((n, str(value)) for n, value in parts.items() if value))


def signed_label(assessor: AssessorRecord) -> str:
    """Return an assessor's label in a signature, with any other model that answered for it."""
    if assessor.unavailable:
        return "unavailable"
    answers = assessor.answers
    return (
        assessor.label
        + signature_suffix(answers.get(MODEL))
        + signature_suffix(answers.get(CAPTIONER), "see_")
    )


def signed_conditions(manifest: Manifest) -> dict[str, str]:
    """Return a run's conditions. The simulated user's includes any model that answered for it."""
    conditions, answers = dict(manifest.conditions), manifest.answers
    if "user" in conditions:
        conditions["user"] += signature_suffix(answers.get("user"))
        conditions["user"] += signature_suffix(answers.get("emotion"), "emotion_")
    return conditions
