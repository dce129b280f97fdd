"""Notes on which models really answered in a run, and which inputs a server dropped."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from avdialog.benchmarks.base import Benchmark
from avdialog.models.base import MEDIA_IGNORED
from avdialog.reports.trials import TrialStatus
from avdialog.runs.folder import Run
from avdialog.runs.journal import EMOTION, USER
from avdialog.runs.manifest import Manifest, Party
from avdialog.runs.model_identity import CAPTIONER, MODEL, ModelIdentity

_PARTY_TITLES: dict[str, str] = {USER: "The simulated user", EMOTION: "The emotion model"}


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
    return sorted({kind for each in stages if each for kind in each.ignored})


def substitution_notes(manifest: Manifest) -> Iterator[str]:
    """Yield a note for each judge or simulated-user model that was not the one requested."""
    for party, each in manifest.answers.items():
        if party in _PARTY_TITLES and (remarks := list(_remarks(each))):
            yield f"{_PARTY_TITLES[party]} is {each.asked} ({'; '.join(remarks)})."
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
    for party, each in _all_identities(manifest):
        if each.others and each.unnamed:
            yield (
                f"Some answers of {party} were stored without their model's name, and may be by "
                f"another than {' or '.join(each.others)}. A new run would be of one model."
            )


def answered_by(manifest: Manifest) -> dict[str, list[str]]:
    """Return by party or role every model name that a server reported, snapshots included."""
    return {
        party: each.answered_by for party, each in _all_identities(manifest) if each.answered_by
    }


def set_aside_notes(run: Run) -> Iterator[str]:
    """Yield a note for each journal with records that were set aside and not scored."""
    judges = (run.verdicts(record) for record in run.manifest.assessors.values() if record.judge)
    for reasons in (journal.set_aside for journal in (run.replies, *judges)):
        if reasons:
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
            kinds.add(
                "audio"
                if item_kinds <= {"audio"}
                else "image"
                if item_kinds == {"image"}
                else "media"
            )
        for role, verdicts in trial.outputs.verdicts.items():
            if any(_keys_with_legacy_note(verdicts)):
                _add_ignored(run.manifest.assessors[role].answers, ["media"])
    _add_ignored(run.manifest.answers, kinds)


def _keys_with_legacy_note(records: Mapping[str, Any]) -> Iterator[str]:
    for key, record in records.items():
        cases = record.output.get("cases", {}).values()
        names_kind = any("ignored" in each for each in (record.output, *cases))
        if MEDIA_IGNORED in record.output.get("notes", ()) and not names_kind:
            yield key


def _add_ignored(answers: dict[Party, ModelIdentity], kinds: Iterable[Any]) -> None:
    if kinds:
        identity = answers.setdefault(MODEL, ModelIdentity())
        identity.ignored = sorted({*identity.ignored, *kinds})


def _all_identities(manifest: Manifest) -> Iterator[tuple[str, ModelIdentity]]:
    yield from manifest.answers.items()
    for role, record in manifest.assessors.items():
        for party, each in record.answers.items():
            yield role if party == MODEL else f"{role}.{party}", each


def _remarks(answers: ModelIdentity | None, verb: str = "answered") -> Iterator[str]:
    if answers and answers.others:
        extent = " in part" if answers.partly else ""
        yield f"{verb}{extent} by {' and '.join(answers.others)}"
    if answers and answers.ignored:
        yield f"its server dropped the {' and '.join(answers.ignored)}"
