"""Scoring a submission against a board's own references."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from avdialog.base.errors import InputError
from avdialog.base.validation import validate
from avdialog.benchmarks.registry import benchmark_class
from avdialog.judging.judge import Judge
from avdialog.leaderboard.main_conditions import score_names
from avdialog.leaderboard.ranking import BoardEntry
from avdialog.leaderboard.references import ReferenceData
from avdialog.leaderboard.submission import (
    OwnerVerdicts,
    Submission,
    SubmittedOutput,
    SubmittedVerdict,
    check_verdicts,
)
from avdialog.leaderboard.submission_file import RESUBMIT_FIX, quote
from avdialog.reports.result import EvalResult, Score
from avdialog.reports.scores import score_run
from avdialog.reports.signature import provenance_warnings, signed_label
from avdialog.runs.folder import Run
from avdialog.runs.journal import Jobs, repeat_variants
from avdialog.runs.manifest import SIGNATURE_PARTS, AssessorRecord, DataRecord, TaskRecord
from avdialog.scoring.statistics import effective_groups, score_name, score_supports

_MAX_SIGNATURE_CHARS = 2000
_MAX_REASON_CHARS = 400
_NO_SPEECH = "the entry was sent without its speech, so the board's owner could not judge it"
#: A sentence that tells a run's maker what to do, which a visitor cannot.
_ADVICE = re.compile(r"(?:^|(?<=\.) )(?:Use|Add|See|Repeat|Fix:|Install) .*")
#: The aggregates that count a run's items, which a table shows in other ways.
_COUNTS = ("instances", "missing")
_Assessments = Mapping[str, tuple[AssessorRecord, Sequence[SubmittedVerdict]]]


class CheckedSubmission:
    """A submission that has been checked against the references. Errors never quote those."""

    def __init__(
        self,
        submission: Submission,
        references: Sequence[ReferenceData],
        where: str,
        has_speech: bool,
    ) -> None:
        self.submission, self._where, self._has_speech = submission, where, has_speech
        manifest = submission.manifest
        self.reference = _matching_reference(submission, references, where)
        kind = benchmark_class(manifest.benchmark)
        # A setting in free text may name a file, a model or code. None is needed for scoring.
        closed = kind.Settings.closed_names()
        settings = {name: value for name, value in manifest.settings.items() if name in closed}
        self.benchmark = kind(validate(kind.Settings, settings, where))
        self._check()
        if task := self.reference.media.differing(self.benchmark, manifest):
            raise InputError(
                f"{where} was run on other media than this board's: the files of {quote(task)} "
                "have the same names and other bytes.",
                f"{self.reference.how_to_get}.",
            )

    def run(self, without: Collection[str] = ()) -> tuple[Run, list[str]]:
        """Return a run of the submission's replies, with no verdicts, and what it is missing.

        A task counts only as a whole: part of one could be hand-picked, or probe a single label.
        One that no entry needs is included if it is whole, and not among `without`.
        """
        sent, dataset = self.submission.manifest, self.reference.dataset
        run = Run(None, sent.model_copy(deep=True), [])
        run.replies.add(reply.record() for reply in self.submission.replies)
        records, absent, missing = {}, [], []
        for task, items in dataset.tasks.items():
            covered = self.benchmark.get_task(task).required_items(items, sent.conditions)
            records[task] = TaskRecord(
                fingerprint=dataset.fingerprints[task], available=len(items), selected=len(covered)
            )
            asked = list(filter(self.benchmark.is_asked, covered or items))
            if not any(Jobs(asked, repeat_variants(sent.repeats)).unfinished(run.replies)):
                run.items += covered or ([] if task in without else items)
            elif not covered:
                continue
            elif any(run.replies.done(item.key) for item in covered):
                missing.append(f"some replies to {task}")
            else:
                absent.append(task)
        if not any(record.selected for record in records.values()):
            raise InputError(f"{self._where}: its settings cover none of the items.", RESUBMIT_FIX)
        source = dataset.source.model_copy(update={"voice": sent.data.source.voice})
        run.manifest.data = DataRecord(location=source.name, source=source, tasks=records)
        # Or the official rules would drop absent replies from the mean.
        run.manifest.model.imported, run.manifest.assessors = False, {}
        run.manifest.benchmark_file = self.benchmark.source_file
        run.manifest.model.label = self.submission.name
        return run, [*absent, *missing]

    def result(self, judged: OwnerVerdicts | None) -> EvalResult:
        """Score the submission, with the owner's verdicts if there are any."""
        owners, submitters = self._assessments(judged)
        return self._score({**owners, **submitters})[0]

    def entry(self, key: str, user: str | None, judged: OwnerVerdicts | None) -> BoardEntry:
        """Score the submission as a board's entry with the id `key`."""
        owners, submitters = self._assessments(judged)
        result, missing = self._score({**owners, **submitters})
        text = str(result.signature)
        if len(text) > _MAX_SIGNATURE_CHARS or not text.isprintable():
            raise InputError(
                f"{self._where}: its settings are too long, or not plain text.", RESUBMIT_FIX
            )
        missing += [f"verdicts on {name}" for name, task in result.tasks.items() if task.pending]
        scores = _entry_scores(result, with_aggregates=not missing)
        figures = {
            name: score.value
            for name, score in result.aggregates.items()
            if score and not missing and name not in scores and name not in _COUNTS
        }
        assessments = {**owners, **submitters}
        decided_by = {
            role: self._changed_without(role, assessments, scores)
            for role, (_, verdicts) in assessments.items()
            if verdicts
        }
        theirs = {name for role in submitters for name in decided_by.get(role, ())}
        manifest, sent = result.run.manifest, self.submission.manifest
        notes = self.benchmark.cautions(manifest) if manifest.prompts else []
        if sent.model.imported:
            claim = ", from the dataset's own prompts" if manifest.prompts else ""
            notes.insert(0, f"Its replies were made with another tool{claim}.")
        asked, lacking = self._count_replies()
        return BoardEntry(
            id=key,
            name=result.model,
            user=user,
            benchmark=self.benchmark.name,
            signature=result.signature,
            complete=not missing,
            lacks=missing,
            scores=scores,
            submitter_judged=[name for name in scores if name in theirs],
            judged_by_owner=any(verdicts for _, verdicts in owners.values()),
            cost=self.submission.cost,
            notes=[*filter(None, map(_for_visitors, (*notes, *provenance_warnings(manifest))))],
            # Without the findings, whose counts would tell of private labels.
            contradicted=[name for name in scores if name in result.contradicted],
            data=self.reference.key,
            baseline=str(sent.model.settings.get("model")).startswith("baseline:"),
            figures=figures,
            reasons=_reasons(result, {*scores, *figures}, missing, asked, lacking),
            items={name: self._count_items(result, name) for name in (*scores, *figures)},
            groups=_groups(result, scores),
            replies=asked.total(),
            missing_replies=lacking.total() + sum(t.refused for t in result.tasks.values()),
            assessors=self._assessors(result),
            decided_by=decided_by,
            judges={role: _spec(manifest.assessors[role]) for role in self._judges(decided_by)},
            owners_roles=[role for role in owners if role in decided_by],
            settings=self.benchmark.settings.model_dump(mode="json", exclude_defaults=True),
        )

    def _changed_without(
        self, role: str, assessments: _Assessments, scores: Mapping[str, Score]
    ) -> list[str]:
        """Return the names of the scores that rest on the verdicts in `role`."""
        rest = {other: each for other, each in assessments.items() if other != role}
        unaided = _entry_scores(self._score(rest)[0], with_aggregates=True)
        return [n for n, s in scores.items() if n not in unaided or unaided[n].value != s.value]

    def _count_items(self, result: EvalResult, name: str) -> int:
        """Count the items that give a score its value, which for a latency may be few."""
        tasks = _tasks_behind(result, name)
        if self.reference.may_be_private:  # how many enter a score would tell of their labels
            return sum(result.tasks[task].items for task in tasks)
        used = {id(result.statistics.get(task)) for task in tasks}
        return sum(len(rows) for each, rows in result.rows_behind(name) if id(each) in used)

    def _count_replies(self) -> tuple[Counter[str], Counter[str]]:
        """Count by task the replies that a ranked entry needs, and those that this one lacks."""
        sent, asked, lacking = self.submission.manifest, Counter[str](), Counter[str]()
        given = Counter(reply.key for reply in self.submission.replies)
        for name, items in self.reference.dataset.tasks.items():
            task = self.benchmark.get_task(name)
            for item in filter(task.is_asked, task.required_items(items, sent.conditions)):
                asked[name] += sent.repeats
                lacking[name] += sent.repeats - given[item.key]
        return asked, lacking

    def _assessors(self, result: EvalResult) -> dict[str, str | None]:
        run, labels = result.run, {}
        for role in self.benchmark.declared_assessors():
            replies = ((i, t.outputs.replies.get(i.key)) for t in result.trials for i in run.items)
            if any(r and self.benchmark.needs_verdict(role, item, r) for item, r in replies):
                record = run.manifest.assessors.get(role)
                labels[role] = signed_label(record) if record and not record.unavailable else None
        return labels

    def _judges(self, roles: Collection[str]) -> list[str]:
        declared = self.benchmark.declared_assessors()
        return [role for role in roles if isinstance(declared[role], Judge)]

    def _assessments(self, judged: OwnerVerdicts | None) -> tuple[_Assessments, _Assessments]:
        """Return the owner's assessments, and the submitter's that they do not replace."""
        sent = self.submission
        submitters = {r: (a, sent.verdicts.get(r, [])) for r, a in sent.manifest.assessors.items()}
        if judged is None:
            return {}, submitters
        check_verdicts(self.benchmark, judged.verdicts, "the owner's verdicts")
        owners = {r: (a, judged.verdicts.get(r, [])) for r, a in judged.assessors.items()}
        declared = self.benchmark.declared_assessors()
        for role, (record, verdicts) in owners.items():
            if record.unavailable and declared[role].listens and not self._has_speech:
                owners[role] = record.model_copy(update={"unavailable": _NO_SPEECH}), verdicts
        # Once the owner has a judge, none of the submitter's counts, even where it could not hear.
        replaced = self._judges(submitters) if self._judges(owners) else []
        return owners, {
            role: (record, verdicts)
            for role, (record, verdicts) in submitters.items()
            if role not in replaced
            and (role not in owners or (verdicts and owners[role][0].unavailable))
        }

    def _score(
        self, assessments: _Assessments, without: Collection[str] = ()
    ) -> tuple[EvalResult, list[str]]:
        run, missing = self.run(without)
        for role, (record, verdicts) in assessments.items():
            record = run.manifest.assessors[role] = record.model_copy(update={"folder": f"{role}-"})
            run.verdicts(record).add(verdict.record() for verdict in verdicts)
        try:
            result = score_run(self.benchmark, run, brief=True)
        except Exception as error:  # its text could quote a reference
            known = SubmittedOutput.model_fields
            field = error.args[0] if isinstance(error, KeyError) and error.args else None
            cause = f'lacks "{field}"' if field in known else "does not fit its task"
            raise InputError(f"{self._where}: a reply or verdict {cause}.", RESUBMIT_FIX) from None
        # A task that no entry needs must not make one partial.
        unjudged = [name for name in _optional_tasks(result) if result.tasks[name].pending]
        return self._score(assessments, unjudged) if unjudged else (result, missing)

    def _check(self) -> None:
        manifest, where = self.submission.manifest, self._where
        tasks = self.reference.dataset.tasks
        keys = {item.key for task in manifest.data.tasks for item in tasks.get(task, ())}
        if stray := next((r for r in self.submission.records() if r.key not in keys), None):
            raise InputError(f"{where}: {quote(stray.key)} is no item of its data.", RESUBMIT_FIX)
        # A condition or role with the name of another part would replace it in the signature.
        signed = self.benchmark.settings.signed("scores")
        signed_twice = signed.keys() & self.benchmark.settings.signed("replies")
        names = [
            *SIGNATURE_PARTS,
            *signed,
            *(name for name in manifest.conditions if name not in signed_twice),
            *manifest.assessors,
        ]
        if len(set(names)) < len(names):
            name = next(name for number, name in enumerate(names) if name in names[:number])
            raise InputError(
                f"{where}: {quote(name)} cannot be a condition or a role.", RESUBMIT_FIX
            )
        verdicts = self.submission.verdicts
        check_verdicts(self.benchmark, {r: verdicts.get(r, []) for r in manifest.assessors}, where)


def _matching_reference(
    submission: Submission, references: Sequence[ReferenceData], where: str
) -> ReferenceData:
    data = submission.manifest.data
    sent = {task: record.fingerprint for task, record in data.tasks.items() if record.selected}
    for reference in references:
        dataset = reference.dataset.as_stored(sent)
        if sent and sent.items() <= dataset.fingerprints.items():
            return replace(reference, dataset=dataset)
    nearest = next((r for r in references if r.dataset.source.name == data.source.name), None)
    nearest = nearest or references[0]
    ours = nearest.dataset
    task = next((task for task in sent if sent[task] != ours.fingerprints.get(task)), None)
    cause = "it has no items"
    if task:
        cause = f"its items of {quote(task)} are not those of the board's {nearest.title}"
        counts = data.tasks[task].available, len(ours.tasks.get(task, ()))
        if counts[0] != counts[1]:
            cause += f". It has {counts[0]:,} of them, and the board {counts[1]:,}"
        elif ours.source.name == data.source.name:
            is_suite = benchmark_class(nearest.benchmark).has_suite(ours.source.name)
            what = "the seed differs" if is_suite else "the questions or labels differ"
            cause += f". They are as many, so {what}"
    raise InputError(
        f"{where} was run on other data ({quote(data.source.name)}) than this board's: {cause}.",
        f"{nearest.how_to_get}.",
    )


def _optional_tasks(result: EvalResult) -> list[str]:
    return [name for name in result.tasks if not result.run.manifest.data.tasks[name].selected]


def _entry_scores(result: EvalResult, *, with_aggregates: bool) -> dict[str, Score]:
    """Return the scores that a board shows: those of complete tasks that have an interval."""
    names, display = list(result.aggregates) if with_aggregates else [], result.benchmark.display
    for task in result.tasks:
        # No aggregate covers an optional task, so it shows its own headlines.
        parts = [*display.parts, *(display.headline if task in _optional_tasks(result) else ())]
        names += [task, *(f"{task}.{part}" for part in parts)]
    return {name: Score.of(result.estimates[name]) for name in names if name in result.estimates}


def _reasons(
    result: EvalResult,
    shown: Collection[str],
    missing: Sequence[str],
    asked: Mapping[str, int],
    lacking: Counter[str],
) -> dict[str, str]:
    """Return why the entry lacks each score that another entry on its data may have."""
    benchmark, reasons = result.benchmark, {}
    names = [*score_names(benchmark), *result.aggregates]
    for task in _optional_tasks(result):
        names += [f"{task}.{part}" for part in benchmark.display.headline]
    for name in (name for name in names if name not in shown and name not in _COUNTS):
        task = name.partition(".")[0]
        if lacking[task]:
            why = f"the entry lacks {lacking[task]:,} of the task's {asked[task]:,} replies"
        elif task not in benchmark.task_names and missing:
            why = "the entry is partial"
        elif task in result.tasks and result.tasks[task].pending:
            why = "some of its replies have no verdict"
        elif task in benchmark.task_names and task not in result.tasks:
            why = "the entry does not have all of this task, which is optional"
        else:
            why = result.why_missing(name) or "too little of it can be scored"
        if task not in benchmark.task_names or task in result.run.manifest.data.tasks:
            reasons[name] = _for_visitors(why)[:_MAX_REASON_CHARS]
    return reasons


def _tasks_behind(result: EvalResult, name: str) -> list[str]:
    if (task := name.partition(".")[0]) in result.tasks:
        return [task]
    behind = result.benchmark.tasks_behind(name, result.inputs)
    return [task for task in behind if task in result.tasks and task not in _optional_tasks(result)]


def _groups(result: EvalResult, names: Collection[str]) -> dict[str, float]:
    """Return by score the effective number of groups in the thinnest task that it rests on."""
    by_name = {
        score_name(task, part): round(effective_groups(support.sizes), 1)
        for task, statistics in result.statistics.items()
        if statistics.groups and not statistics.unscored
        for part, support in score_supports(statistics).items()
    }

    def thinnest(aggregate: str) -> float:
        tasks = _tasks_behind(result, aggregate)
        parts = [by_name[name] for task in tasks if (name := f"{task}.{aggregate}") in by_name]
        return min(parts or [by_name[task] for task in tasks if task in by_name], default=0)

    return {name: by_name.get(name) or thinnest(name) for name in names}


def _spec(judge: AssessorRecord) -> str:
    settings = judge.settings.get("judge")
    return str(settings.get("model", "")) if isinstance(settings, dict) else ""


def _for_visitors(text: str) -> str:
    """Return a run's note without what only its maker could act on.

    >>> _for_visitors("It needs a --judge. Use --set a=b, or not.")
    'It needs a judge.'
    """
    return _ADVICE.sub("", text).replace("--judge", "judge").replace(" is n/a ", " is missing ")
