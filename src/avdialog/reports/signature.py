"""The signature of a score's conditions, and notes on the models that really answered."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from avdialog.base.writers import digest
from avdialog.benchmarks.base import Benchmark
from avdialog.models.base import MEDIA_IGNORED
from avdialog.reports.trials import TrialStatus
from avdialog.runs.folder import Run
from avdialog.runs.journal import EMOTION, USER
from avdialog.runs.manifest import AssessorRecord, Manifest, Party
from avdialog.runs.model_identity import CAPTIONER, MODEL, ModelIdentity, signature_suffix

_PARTY_TITLES: dict[str, str] = {USER: "The simulated user", EMOTION: "The emotion model"}


@dataclass(frozen=True)
class Signature:
    """The conditions that must agree for two scores to be ranked together, as named parts.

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

    @property
    def key(self) -> str:
        """An id for URLs: the text, escaped so that no other signature has the same."""
        escaped = tuple(
            (re.sub(r"[\\|:]", r"\\\g<0>", name), re.sub(r"[\\|]", r"\\\g<0>", value))
            for name, value in self.parts
        )
        return str(Signature(self.benchmark, escaped))


def differing_parts(signed: Sequence[Mapping[str, str]]) -> dict[str, list[str | None]]:
    """Return the parts in which signatures differ, with each one's value, or None if it has none.

    >>> differing_parts([{"data": "a", "lang": "en"}, {"data": "a"}])
    {'lang': ['en', None]}
    """
    values = {name: [each.get(name) for each in signed] for parts in signed for name in parts}
    return {name: some for name, some in values.items() if len(set(some)) > 1}


def make_signature(benchmark: Benchmark, manifest: Manifest, failed_as_wrong: bool) -> Signature:
    """Return a run's signature. `failed_as_wrong` says whether a failure was scored as wrong."""
    data = manifest.data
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
    scoring = benchmark.settings.signed("scores")
    parts = {
        "data": f"{data.source.name}#{digest([task.fingerprint for task in tasks.values()])[:12]}",
        "tasks": "all" if len(whole) == len(benchmark.task_names) else selection,
        "repeats": manifest.repeats if manifest.repeats > 1 else None,
        "voice": data.source.voice,
        **scoring,
        **{n: v for n, v in sorted(signed_conditions(manifest).items()) if n not in scoring},
        "prompts": signed_prompts(manifest),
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


def signed_prompts(manifest: Manifest) -> str:
    """Return the name and digest of a run's prompts, as a signature has them."""
    prompts = manifest.prompts
    return f"{prompts.name}#{prompts.digest[:8]}" if prompts else "unknown"


def signed_conditions(manifest: Manifest) -> dict[str, str]:
    """Return a run's conditions. The simulated user's includes any model that answered for it."""
    conditions, answers = dict(manifest.conditions), manifest.answers
    if "user" in conditions:
        conditions["user"] += signature_suffix(answers.get("user"))
        conditions["user"] += signature_suffix(answers.get("emotion"), "emotion_")
    return conditions


def full_label(label: str, answers: Mapping[Party, ModelIdentity]) -> str:
    """Return a model's label, with any other model that answered and any dropped inputs.

    >>> identity = ModelIdentity(asked="a", answered_by=["b"], ignored=["audio"])
    >>> full_label("gemini:a", {"model": identity})
    'gemini:a (answered by b; its server dropped the audio)'
    """
    remarks = [*_remarks(answers.get(MODEL)), *_remarks(answers.get(CAPTIONER), "captioned")]
    return f"{label} ({'; '.join(dict.fromkeys(remarks))})" if remarks else label


def ignored_inputs(manifest: Manifest) -> list[str]:
    """Return the kinds of input that the servers of the model under test dropped."""
    stages = (manifest.answers.get(party) for party in (MODEL, CAPTIONER))
    return sorted({kind for stage in stages if stage for kind in stage.ignored})


def substitution_notes(manifest: Manifest) -> Iterator[str]:
    """Yield a note for each judge or simulated-user model that was not the one requested."""
    for party, identity in manifest.answers.items():
        if party in _PARTY_TITLES and (remarks := list(_remarks(identity))):
            yield f"{_PARTY_TITLES[party]} is {identity.asked} ({'; '.join(remarks)})."
    for role, record in manifest.assessors.items():
        label = record.label.rpartition("#")[0] or record.label
        if (name := full_label(label, record.answers)) != label:
            yield f"The {role} judge is {name}."


def provenance_warnings(manifest: Manifest) -> Iterator[str]:
    """Yield the warnings that must be shown wherever a run's scores are."""
    if kinds := ignored_inputs(manifest):
        yield (
            f"The server's token counts show that it dropped {' and '.join(kinds)} inputs, so "
            "these are not the scores of a model that was given them. See `avdialog doctor`."
        )
    yield from substitution_notes(manifest)
    for party, identity in _all_identities(manifest):
        if identity.others and identity.unnamed:
            yield (
                f"Some answers of {party} were stored without their model's name, and may be by "
                f"another than {' or '.join(identity.others)}. A new run would be of one model."
            )


def answered_by(manifest: Manifest) -> dict[str, list[str]]:
    """Return by party or role every model name that a server reported, snapshots included."""
    identities = _all_identities(manifest)
    return {party: identity.answered_by for party, identity in identities if identity.answered_by}


def set_aside_notes(run: Run) -> Iterator[str]:
    """Yield a note for each journal with records that were set aside and not scored."""
    judges = (run.verdicts(record) for record in run.manifest.assessors.values() if record.judge)
    for journal in (run.replies, *judges):
        if reasons := journal.set_aside:
            yield f"Set aside and not scored ({len(reasons)}), since {reasons[-1]}"


def note_earlier_ignored(benchmark: Benchmark, run: Run, trials: Sequence[TrialStatus]) -> None:
    """Record in the manifest which inputs a server dropped in a run of avdialog 0.1.0.

    That version noted only that media was ignored, so the kind is inferred from the items.
    """
    items, kinds = {item.key: item for item in run.items}, set()
    for trial in trials:
        for key in _keys_with_legacy_note(trial.outputs.replies):
            columns = (c for c in benchmark.schema.media if key in items and c.names(items[key]))
            item_kinds = {column.kind for column in columns if not column.hidden}
            # With no file of its own, an item is a dialogue, whose user speaks.
            if item_kinds <= {"audio"}:
                kinds.add("audio")
            else:
                kinds.add("image" if item_kinds == {"image"} else "media")
        for role, verdicts in trial.outputs.verdicts.items():
            if any(_keys_with_legacy_note(verdicts)):
                _add_ignored(run.manifest.assessors[role].answers, ["media"])
    _add_ignored(run.manifest.answers, kinds)


def _keys_with_legacy_note(records: Mapping[str, Any]) -> Iterator[str]:
    for key, record in records.items():
        cases = record.output.get("cases", {}).values()
        names_kind = any("ignored" in output for output in (record.output, *cases))
        if MEDIA_IGNORED in record.output.get("notes", ()) and not names_kind:
            yield key


def _add_ignored(answers: dict[Party, ModelIdentity], kinds: Iterable[Any]) -> None:
    if kinds:
        identity = answers.setdefault(MODEL, ModelIdentity())
        identity.ignored = sorted({*identity.ignored, *kinds})


def _all_identities(manifest: Manifest) -> Iterator[tuple[str, ModelIdentity]]:
    yield from manifest.answers.items()
    for role, record in manifest.assessors.items():
        for party, identity in record.answers.items():
            yield role if party == MODEL else f"{role}.{party}", identity


def _remarks(identity: ModelIdentity | None, verb: str = "answered") -> Iterator[str]:
    if identity and identity.others:
        extent = " in part" if identity.partly else ""
        yield f"{verb}{extent} by {' and '.join(identity.others)}"
    if identity and identity.ignored:
        yield f"its server dropped the {' and '.join(identity.ignored)}"
