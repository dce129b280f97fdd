"""The models of a paper's table: which runs make one row, and which rows can be ranked together."""

from collections import ChainMap, Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import TypeVar

from avdialog.benchmarks.base import Benchmark
from avdialog.benchmarks.trials import ScoringInputs, TrialOutputs
from avdialog.judging.assessor import NONE
from avdialog.reports.contradictions import contradicted_scores
from avdialog.reports.media_digests import replaced_file
from avdialog.reports.result import EvalResult, Score, TaskResult
from avdialog.reports.scoreboard import Scoreboard, ScoreboardRun
from avdialog.reports.signature import Signature, differing_parts, make_signature
from avdialog.runs.manifest import Manifest, manifest_changes

V = TypeVar("V")
_PARTS = {
    "tasks": "tasks or number of items",
    "dropped": "dropped media",
    "dropped_by": "dropped media",
    "lang": "languages",
    "only": "selection of items",
    "scorer": "version of the scorer",
    "code": "version of the benchmark's file",
}


@dataclass(frozen=True, eq=False)
class ScoredModel:
    """One model's scores, from one run or from several that share its tasks between them."""

    label: str
    runs: Sequence[ScoreboardRun]
    manifest: Manifest
    signature: Signature
    aggregates: Mapping[str, Score | None]
    contradicted: Mapping[str, list[str]]
    #: Models with the same letter can be ranked together. It is "" if all can.
    letter: str = ""

    @property
    def results(self) -> list[EvalResult]:
        return [run.result for run in self.runs]

    @property
    def benchmark(self) -> Benchmark:
        return self.runs[0].result.benchmark

    @property
    def tasks(self) -> Mapping[str, TaskResult]:
        return {name: task for result in self.results for name, task in result.tasks.items()}

    @cached_property
    def conditions(self) -> dict[str, str]:
        """The parts of its signature that must agree for it to be ranked with another model."""
        manifest = self.manifest.model_copy(deep=True)
        # A task of a side experiment enters no other score.
        for task, items in (each for r in self.results for each in r.inputs.items.items()):
            if not self.benchmark.get_task(task).required_items(items, {}):
                del manifest.data.tasks[task]
        # Failures that count as wrong are signed only by the runs that have some.
        return _parts(make_signature(self.benchmark, manifest, failed_as_wrong=False), manifest)

    def task_of(self, name: str) -> str:
        """Return the task of a `TASK.PART`, and any other name as it is."""
        return name if name in self.benchmark.task_names else name.partition(".")[0]

    def score(self, name: str) -> Score | None:
        """Return the score of a task, an aggregate or a `TASK.PART`, if the model has it."""
        if not (result := self._result_with(name)):
            return self.aggregates.get(name)
        return result.tasks[name].score if name in result.tasks else result.score(name)

    def is_partial(self, name: str) -> bool:
        """Return whether items are left out of a task's or a part's score."""
        result = self._result_with(name)
        return bool(result and result.tasks[self.task_of(name)].left_out)

    def _result_with(self, name: str) -> EvalResult | None:
        return next((each for each in self.results if self.task_of(name) in each.tasks), None)


def scored_models(board: Scoreboard) -> list[ScoredModel]:
    """Return a benchmark's models, each with a label of its own, and sorted by their letters."""
    sets: list[list[ScoredModel]] = []
    for model in _with_labels([_join(runs) for runs in _runs_by_model(board.entries)]):
        alike = (some for some in sets if not any(_differences(model, each) for each in some))
        if some := next(alike, None):
            some.append(model)
        else:
            sets.append([model])
    if len(sets) == 1:
        return sets[0]
    return [replace(model, letter=_letter(n)) for n, some in enumerate(sets) for model in some]


def differences(models: Sequence[ScoredModel]) -> list[str]:
    """Name, in plain words, what keeps some of these models from being ranked together."""
    pairs = ((a, b) for a, b in product(models, models) if a.letter < b.letter)
    return list(dict.fromkeys(name for pair in pairs for name in _differences(*pair)))


def _differences(first: ScoredModel, second: ScoredModel) -> list[str]:
    names = list(differing_parts([first.conditions, second.conditions]))
    if "data" in names and "tasks" in names and _have_same_data(first.manifest, second.manifest):
        names.remove("data")  # its digest is of the tasks that were run
    assessors = first.manifest.assessors | second.manifest.assessors
    judges = {role: f"{role} judge" for role, record in assessors.items() if record.judge}
    words = [(judges.get(name) or _PARTS.get(name, name)).replace("_", " ") for name in names]
    pairs = product(first.results, second.results)
    return words or (["media files"] if replaced_file(pairs) else [])


def _parts(signature: Signature, manifest: Manifest) -> dict[str, str]:
    # An assessor that is switched off is signed as unavailable only if a reply had use for it.
    off = {role: NONE for role, record in manifest.assessors.items() if record.label == NONE}
    return dict(signature.parts) | off


def _have_same_data(first: Manifest, second: Manifest) -> bool:
    ones, others = first.data.fingerprints, second.data.fingerprints
    is_same = all(ones[task] == others[task] for task in ones.keys() & others.keys())
    return is_same and first.data.source.name == second.data.source.name


def _letter(number: int) -> str:
    """Return a set's name, as a spreadsheet names its columns.

    >>> _letter(0), _letter(25), _letter(26)
    ('A', 'Z', 'AA')
    """
    return (_letter(number // 26 - 1) if number >= 26 else "") + chr(ord("A") + number % 26)


def _with_labels(models: Sequence[ScoredModel]) -> list[ScoredModel]:
    """Add the names of their runs to the labels that several models have."""
    labels = Counter(model.label for model in models)
    names = Counter(Path(run.folder).name for model in models for run in model.runs)

    def labelled(model: ScoredModel) -> ScoredModel:
        paths = (Path(run.folder) for run in model.runs)
        runs = ", ".join(path.name if names[path.name] == 1 else str(path) for path in paths)
        return replace(model, label=f"{model.label} ({runs})") if labels[model.label] > 1 else model

    return [labelled(model) for model in models]


def _runs_by_model(runs: Sequence[ScoreboardRun]) -> Iterator[list[ScoreboardRun]]:
    """Group the runs that could have been one. Where there is a choice of runs, none is chosen."""
    fitting = [
        [n for n, other in enumerate(runs) if other is run or _can_join(run.result, other.result)]
        for run in runs
    ]
    for number, some in enumerate(fitting):
        if any(fitting[n] != some for n in some):
            yield [runs[number]]
        elif number == some[0]:
            yield [runs[n] for n in some]


def _can_join(first: EvalResult, second: EvalResult) -> bool:
    """Return whether two runs put other tasks to the same model, under the same conditions."""
    one, other = first.run.manifest, second.run.manifest
    # Of replies made elsewhere, only the name of their file is known.
    if first.tasks.keys() & second.tasks.keys() or one.model.imported or other.model.imported:
        return False

    def fixed(result: EvalResult) -> object:
        manifest, source = result.run.manifest, result.source
        signed = result.benchmark.settings.signed("scores"), result.signature.get("code")
        selection = manifest.repeats, manifest.conditions.get("only")
        return result.model, manifest.model.facts, source, signed, selection

    def protocols(result: EvalResult) -> set[str]:
        return {result.benchmark.get_task(task).protocol_name for task in result.tasks}

    def roles(result: EvalResult) -> set[str]:
        return set(result.benchmark.declared_assessors(result.tasks))

    # A condition that only one run states, such as noise, may have been off in the other.
    shares_conditions = (protocols(first) & protocols(second)) - {"single_turn"}
    if shares_conditions and one.conditions != other.conditions and one.settings != other.settings:
        return False
    return (
        fixed(first) == fixed(second)
        and not manifest_changes(one, other)
        and all(
            _parts(first.signature, one).get(role) == _parts(second.signature, other).get(role)
            for role in roles(first) & roles(second)
        )
    )


def _join(runs: Sequence[ScoreboardRun]) -> ScoredModel:
    """Return the scores that one run of all these runs' tasks would have."""
    results = [run.result for run in runs]
    first, benchmark = results[0], results[0].benchmark
    manifest = _joined_manifest(results)
    drop = manifest.model.settings.get("drop")
    label = f"{first.model}, without {drop}" if drop else first.model
    if len(runs) == 1:
        return ScoredModel(
            label, runs, manifest, first.signature, first.aggregates, first.contradicted
        )
    items = _chain([result.inputs.items for result in results])
    trials = zip(*(result.inputs.trials for result in results), strict=True)
    inputs = ScoringInputs(
        manifest,
        {task: items[task] for task in benchmark.task_names if task in items},
        [_joined_trial(parts) for parts in trials],
    )
    estimates = {
        name: estimate
        for result in results
        for name, estimate in result.estimates.items()
        if name in result.tasks or name not in result.aggregates
    }
    summary = benchmark.summarise(estimates, inputs)
    aggregates = {name: None if each is None else Score.of(each) for name, each in summary.items()}
    has_failures = any(result.signature.get("failed") for result in results)
    signature = make_signature(benchmark, manifest, has_failures)
    model = ScoredModel(label, runs, manifest, signature, aggregates, {})
    marked = contradicted_scores(benchmark, inputs, lambda name: bool(model.score(name)))
    # A finding on one run's tasks stands, even if the other runs' replies dilute it.
    own = {name: some for result in results for name, some in result.contradicted.items()}
    return replace(model, contradicted=own | marked)


def _joined_manifest(results: Sequence[EvalResult]) -> Manifest:
    joined = results[0].run.manifest.model_copy(deep=True)
    for result in results[1:]:
        manifest = result.run.manifest
        joined.data.tasks |= {task: manifest.data.tasks[task] for task in result.tasks}
        joined.model.dropped = sorted({*joined.model.dropped, *manifest.model.dropped})
        joined.conditions |= manifest.conditions
        for role, record in manifest.assessors.items():
            if record.unavailable or role not in joined.assessors:
                joined.assessors[role] = record
        joined.answers = manifest.answers | joined.answers
    return joined


def _joined_trial(parts: Sequence[TrialOutputs]) -> TrialOutputs:
    roles = {role for part in parts for role in part.verdicts}
    return TrialOutputs(
        _chain([part.replies for part in parts]),
        {role: _chain([part.verdicts.get(role, {}) for part in parts]) for role in roles},
        _chain([part.unavailable for part in parts]),
        left_out={key for part in parts for key in part.left_out},
        forfeited={key for part in parts for key in part.forfeited},
        failures=_chain([part.failures for part in parts]),
    )


def _chain(mappings: Sequence[Mapping[str, V]]) -> Mapping[str, V]:
    # Stored replies are unpacked only when they are read, so they are not copied.
    return ChainMap(*mappings)  # type: ignore[arg-type]
