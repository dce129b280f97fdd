"""Saying who really answered in a run, and what a server dropped."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from avdialog.benchmarks.base import Benchmark
from avdialog.models.base import MEDIA_IGNORED
from avdialog.reports.trials import TrialStatus
from avdialog.runs.folder import Run
from avdialog.runs.journal import EMOTION, USER
from avdialog.runs.manifest import Manifest, Party
from avdialog.runs.model_identity import CAPTIONER, MODEL, ModelIdentity

_WHO: dict[str, str] = {USER: "The simulated user", EMOTION: "The emotion model"}


def full_label(label: str, answers: Mapping[Party, ModelIdentity]) -> str:
    """A model's name, with whatever makes it other than that name says.

    >>> identity = ModelIdentity(asked="a", answered_by=["b"], ignored=["audio"])
    >>> full_label("gemini:a", {"model": identity})
    'gemini:a (answered by b; its server dropped the audio)'
    """
    remarks = [*_remarks(answers.get(MODEL)), *_remarks(answers.get(CAPTIONER), "captioned")]
    return f"{label} ({'; '.join(dict.fromkeys(remarks))})" if remarks else label


def ignored_inputs(manifest: Manifest) -> list[str]:
    """What the servers of the model under test dropped."""
    stages = (manifest.answers.get(party) for party in (MODEL, CAPTIONER))
    return sorted({kind for each in stages if each for kind in each.ignored})


def substitution_notes(manifest: Manifest) -> Iterator[str]:
    """A sentence on each judge, and each part of the simulated user, that was not as asked."""
    for party, each in manifest.answers.items():
        if party in _WHO and (remarks := list(_remarks(each))):
            yield f"{_WHO[party]} is {each.asked} ({'; '.join(remarks)})."
    for role, record in manifest.assessors.items():
        label = record.label.rpartition("#")[0] or record.label
        if (name := full_label(label, record.answers)) != label:
            yield f"The {role} judge is {name}."


def provenance_warnings(manifest: Manifest) -> Iterator[str]:
    """For wherever a run's scores are shown."""
    if kinds := ignored_inputs(manifest):
        yield (
            f"The server's token counts show that it dropped {' and '.join(kinds)} inputs, so "
            "these are not the scores of a model that was given them. See `avdialog doctor`."
        )
    yield from substitution_notes(manifest)
    for party, each in _every(manifest):
        if each.others and each.unnamed:
            yield (
                f"Some answers of {party} were stored without their model's name, and may be by "
                f"another than {' or '.join(each.others)}. A new run would be of one model."
            )


def answered_by(manifest: Manifest) -> dict[str, list[str]]:
    """Every name that a server gave, snapshots included, by party or role."""
    return {party: each.answered_by for party, each in _every(manifest) if each.answered_by}


def set_aside_notes(run: Run) -> Iterator[str]:
    judges = (run.verdicts(record) for record in run.manifest.assessors.values() if record.judge)
    for reasons in (journal.set_aside for journal in (run.replies, *judges)):
        if reasons:
            yield f"Set aside and not scored ({len(reasons)}), since {reasons[-1]}"


def note_earlier_ignored(benchmark: Benchmark, run: Run, trials: Sequence[TrialStatus]) -> None:
    """avdialog 0.1.0 only noted that media was ignored. An item may show which kind it was."""
    items, kinds = {item.key: item for item in run.items}, set()
    for trial in trials:
        for key in _noted(trial.outputs.replies):
            columns = (c for c in benchmark.schema.media if key in items and c.names(items[key]))
            held = {column.kind for column in columns if not column.hidden}
            # With no file of its own, an item is a dialogue, whose user speaks.
            kinds.add("audio" if held <= {"audio"} else "image" if held == {"image"} else "media")
        for role, verdicts in trial.outputs.verdicts.items():
            if any(_noted(verdicts)):
                _add(run.manifest.assessors[role].answers, ["media"])
    _add(run.manifest.answers, kinds)


def _noted(lines: Mapping[str, Any]) -> Iterator[str]:
    for key, line in lines.items():
        cases = line.output.get("cases", {}).values()
        said = any("ignored" in each for each in (line.output, *cases))
        if MEDIA_IGNORED in line.output.get("notes", ()) and not said:
            yield key


def _add(answers: dict[Party, ModelIdentity], kinds: Iterable[Any]) -> None:
    if kinds:
        own = answers.setdefault(MODEL, ModelIdentity())
        own.ignored = sorted({*own.ignored, *kinds})


def _every(manifest: Manifest) -> Iterator[tuple[str, ModelIdentity]]:
    yield from manifest.answers.items()
    for role, record in manifest.assessors.items():
        for party, each in record.answers.items():
            yield role if party == MODEL else f"{role}.{party}", each


def _remarks(answers: ModelIdentity | None, verb: str = "answered") -> Iterator[str]:
    if answers and answers.others:
        yield f"{verb}{' in part' * answers.partly} by {' and '.join(answers.others)}"
    if answers and answers.ignored:
        yield f"its server dropped the {' and '.join(answers.ignored)}"
