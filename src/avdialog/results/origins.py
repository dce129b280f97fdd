"""Saying who really answered in a run, and what a server dropped."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from avdialog.benchmarks.interface import Benchmark
from avdialog.models.notes import IGNORED
from avdialog.results.evidence import Standing
from avdialog.runs.answerers import MODEL, SEE, Answers
from avdialog.runs.folder import Run
from avdialog.runs.journal import EMOTION, USER
from avdialog.runs.manifest import Manifest, Party

_WHO: dict[str, str] = {USER: "The simulated user", EMOTION: "The emotion model"}


def named(label: str, answers: Mapping[Party, Answers]) -> str:
    """A model's name, with whatever makes it other than that name says.

    >>> named("gemini:a", {"model": Answers(asked="a", answered_by=["b"], ignored=["audio"])})
    'gemini:a (answered by b; its server dropped the audio)'
    """
    remarks = [*_remarks(answers.get(MODEL)), *_remarks(answers.get(SEE), "captioned")]
    return f"{label} ({'; '.join(dict.fromkeys(remarks))})" if remarks else label


def ignored(manifest: Manifest) -> list[str]:
    """What the servers of the model under test dropped."""
    stages = (manifest.answers.get(party) for party in (MODEL, SEE))
    return sorted({kind for each in stages if each for kind in each.ignored})


def others(manifest: Manifest) -> Iterator[str]:
    """A sentence on each judge, and each part of the simulated user, that was not as asked."""
    for party, each in manifest.answers.items():
        if party in _WHO and (remarks := list(_remarks(each))):
            yield f"{_WHO[party]} is {each.asked} ({'; '.join(remarks)})."
    for role, record in manifest.assessors.items():
        label = record.label.rpartition("#")[0] or record.label
        if (name := named(label, record.answers)) != label:
            yield f"The {role} judge is {name}."


def cautions(manifest: Manifest) -> Iterator[str]:
    """For wherever a run's scores are shown."""
    if kinds := ignored(manifest):
        yield (
            f"The server's token counts show that it dropped {' and '.join(kinds)} inputs, so "
            "these are not the scores of a model that was given them. See `avdialog doctor`."
        )
    yield from others(manifest)
    for party, each in _every(manifest):
        if each.others and each.unnamed:
            yield (
                f"Some answers of {party} were stored without their model's name, and may be by "
                f"another than {' or '.join(each.others)}. A new run would be of one model."
            )


def answered_by(manifest: Manifest) -> dict[str, list[str]]:
    """Every name that a server gave, snapshots included, by party or role."""
    return {party: each.answered_by for party, each in _every(manifest) if each.answered_by}


def set_aside(run: Run) -> Iterator[str]:
    judges = (run.verdicts(record) for record in run.manifest.assessors.values() if record.judge)
    for reasons in (journal.set_aside for journal in (run.replies, *judges)):
        if reasons:
            yield f"Set aside and not scored ({len(reasons)}), since {reasons[-1]}"


def note_earlier_ignored(benchmark: Benchmark, run: Run, trials: Sequence[Standing]) -> None:
    """avdialog 0.1.0 only noted that media was ignored. An item may show which kind it was."""
    items, kinds = {item.key: item for item in run.items}, set()
    for trial in trials:
        for key in _noted(trial.evidence.replies):
            columns = (c for c in benchmark.schema.media if key in items and c.names(items[key]))
            held = {column.kind for column in columns if not column.hidden}
            # With no file of its own, an item is a dialogue, whose user speaks.
            kinds.add("audio" if held <= {"audio"} else "image" if held == {"image"} else "media")
        for role, verdicts in trial.evidence.verdicts.items():
            if any(_noted(verdicts)):
                _add(run.manifest.assessors[role].answers, ["media"])
    _add(run.manifest.answers, kinds)


def _noted(lines: Mapping[str, Any]) -> Iterator[str]:
    for key, line in lines.items():
        cases = line.output.get("cases", {}).values()
        said = any("ignored" in each for each in (line.output, *cases))
        if IGNORED in line.output.get("notes", ()) and not said:
            yield key


def _add(answers: dict[Party, Answers], kinds: Iterable[Any]) -> None:
    if kinds:
        own = answers.setdefault(MODEL, Answers())
        own.ignored = sorted({*own.ignored, *kinds})


def _every(manifest: Manifest) -> Iterator[tuple[str, Answers]]:
    yield from manifest.answers.items()
    for role, record in manifest.assessors.items():
        for party, each in record.answers.items():
            yield role if party == MODEL else f"{role}.{party}", each


def _remarks(answers: Answers | None, verb: str = "answered") -> Iterator[str]:
    if answers and answers.others:
        yield f"{verb}{' in part' * answers.partly} by {' and '.join(answers.others)}"
    if answers and answers.ignored:
        yield f"its server dropped the {' and '.join(answers.ignored)}"
