"""Starts a run, or resumes a stored one."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from avdialog.base.errors import InputError
from avdialog.base.paths import Location
from avdialog.base.progress import print_status
from avdialog.benchmarks.base import Benchmark
from avdialog.benchmarks.multi.scoring.scores import LETTERED
from avdialog.data.dataset import Dataset, ItemFiles
from avdialog.data.items import Item, by_task, first_groups
from avdialog.judging.assessor import Assessor, JudgeAssessor, announce, assess, opened
from avdialog.models.client import LLMClient
from avdialog.models.cost import CostLimit
from avdialog.models.registry import read_settings
from avdialog.reports.trials import to_assess
from avdialog.runs.folder import Run, is_run, read_manifest
from avdialog.runs.journal import Jobs, repeat_variants
from avdialog.runs.manifest import (
    DataRecord,
    Manifest,
    ModelRecord,
    PromptRecord,
    TaskRecord,
    describe_differences,
    manifest_changes,
)

#: As `--judge`: score the raw replies of a run that has had a judge.
NO_JUDGE = "none"


def stored_run(folder: Path) -> Run:
    """The run, with the conditions that it would be signed with today."""
    run = Run.open(folder)
    if run.manifest.benchmark == "multi":
        from avdialog.benchmarks.multi.protocol import with_recordings

        run.manifest.conditions = with_recordings(run.manifest.conditions, run.items)
    return run


def as_in_run(dataset: Dataset, out: Location | None) -> Dataset:
    """`dataset` for resuming the run in `out`, if there is one."""
    if not out or not (dataset.legacy_reader or dataset.row_options):
        return dataset
    if not is_run(folder := Path(out).expanduser()):
        return dataset
    manifest = read_manifest(folder)
    stored = dataset.as_stored(manifest.data.fingerprints)
    keys = stored.row_options if manifest.model.imported else ()
    # The journal is read again on resuming, so here only if it decides something.
    if stored is dataset and not keys:
        return dataset
    run = Run.open(folder)
    if not run.replies.has_results():
        return dataset
    saved = [line for line in map(run.replies.get, keys) if line]
    # 0.1.0 read saved letters in the shuffled order, and so recorded no other.
    if saved and not any(LETTERED in line.output for line in saved):
        return replace(stored, row_options={})
    return stored


# What `run` and `score` share: starting or resuming a run, and assessing its replies.


def make_judge(judge: Location | None, *, cache: bool = False) -> LLMClient | None:
    if judge in (None, "", NO_JUDGE):
        return None
    return LLMClient(read_settings(str(judge)), cache=cache or None)


def new_manifest(
    benchmark: Benchmark,
    location: Location,
    dataset: Dataset,
    model: ModelRecord,
    prompts: PromptRecord | None,
) -> Manifest:
    tasks = {
        task: TaskRecord(fingerprint=dataset.fingerprints[task], available=len(items), selected=0)
        for task, items in dataset.tasks.items()
    }
    folder = Path(location).expanduser()
    where = str(folder.resolve() if folder.exists() else location)
    return Manifest(
        benchmark=benchmark.name,
        settings=benchmark.settings.model_dump(mode="json"),
        data=DataRecord(location=where, source=dataset.source, tasks=tasks),
        model=model,
        prompts=prompts,
    )


def start_or_resume(
    benchmark: Benchmark,
    folder: Path | None,
    manifest: Manifest,
    selected: Mapping[str, list[Item]],
    *,
    keep_judge: bool,
) -> Run:
    """A new run, or the stored one with this launch's selection. Nothing is written yet."""
    items = dict(selected)
    in_arms: dict[str, int | None] = {}
    run = stored_run(folder) if folder and is_run(folder) else Run(folder, manifest, [])
    # Until something is answered, a mistyped setting may be corrected in place.
    if run.replies.has_results():
        earlier = run.manifest
        refuse_changes(run, manifest_changes(earlier, manifest))
        fixed = ({n: each.settings.get(n) for n in benchmark.fixed} for each in (earlier, manifest))
        refuse_changes(run, sorted(describe_differences(*fixed)))
        # A narrower selection does not hide finished work from the report.
        wider = [t for t, was in earlier.data.tasks.items() if was.selected > len(items.get(t, ()))]
        for task, covered in by_task(run.items if wider else ()).items():
            if task in wider and manifest.model.imported:
                # A side experiment's task with no reply is no finished work.
                answered = any(run.replies.done(item.key) for item in covered)
                if answered or benchmark.covered(task, covered, {}):
                    items[task] = covered
            elif task in wider and _all_tried(benchmark, run, covered, manifest.repeats):
                before, now = earlier.data.tasks[task].in_arms, len(selected.get(task, ()))
                items[task], in_arms[task] = covered, _in_arms(benchmark, run, covered, before, now)
        for task in manifest.data.tasks.keys() & earlier.data.tasks.keys():
            manifest.data.tasks[task].checked = earlier.data.tasks[task].checked
        manifest.data.tasks = {**earlier.data.tasks, **manifest.data.tasks}
        manifest.model = earlier.model.model_copy(update={"label": manifest.model.label})
        manifest.conditions = {**earlier.conditions, **manifest.conditions}
        manifest.versions = earlier.versions
        # A judge that never gave a verdict, as after a typo, must not leave every reply pending.
        manifest.assessors = {
            role: record
            for role, record in earlier.assessors.items()
            if not record.judge or (keep_judge and run.verdicts(record).has_results())
        }
    for task, record in manifest.data.tasks.items():
        record.selected, record.in_arms = len(items.get(task, ())), in_arms.get(task)
    run.manifest = manifest
    run.items = [item for task in benchmark.tasks for item in items.get(task, ())]
    return run


def _all_tried(benchmark: Benchmark, run: Run, items: Sequence[Item], repeats: int) -> bool:
    asked = list(filter(benchmark.is_asked, items))
    return not any(Jobs(asked, repeat_variants(repeats)).untried(run.replies))


def _in_arms(
    benchmark: Benchmark, run: Run, covered: Sequence[Item], earlier: int | None, now: int
) -> int | None:
    """The widest selection whose arms are finished, or else this launch's. None is all."""
    for count in (None, earlier):
        some = first_groups(covered, count)
        if len(some) > now and not any(Jobs(some, (), benchmark.arms(some)).untried(run.replies)):
            return count
    return now


def refuse_changes(run: Run, unlike: Sequence[str]) -> None:
    if unlike:
        raise InputError(
            f"{run.folder} was made with other settings: {'; '.join(unlike)}.",
            "put them back to resume it, or give --out a new folder.",
        )


async def ready_assessors(
    benchmark: Benchmark, run: Run, assessors: Sequence[Assessor], *, asking: Collection[str] = ()
) -> None:
    """Open what a score needs and will have work, so that a fault is found before any is paid for.

    `asking` are the tasks that still lack replies.
    """
    for assessor in assessors:
        journal = announce(run, assessor)
        jobs = to_assess(benchmark, run, assessor.role)
        waiting = (job for job in jobs if not journal.done(job.item.key, job.variant))
        if isinstance(assessor, JudgeAssessor):
            if asking or any(waiting):
                await opened(run, assessor)
            elif journal.has_results():
                print_status(
                    f"The {assessor.role} judge is asked nothing: the run has all its verdicts."
                )
        elif assessor.needed_for and (assessor.needed_for in asking or any(waiting)):
            await opened(run, assessor)


async def assess_run(
    benchmark: Benchmark,
    run: Run,
    assessors: Sequence[Assessor],
    files: Callable[[Item], ItemFiles],
    concurrency: int | None,
    cost_limit: CostLimit | None = None,
    selected: Sequence[Item] | None = None,
) -> str | None:
    """Return why it stopped, if early. A judge is paid for the `selected` items only."""
    stopped = None
    for assessor in assessors:
        items = selected if isinstance(assessor, JudgeAssessor) else None
        jobs = partial(to_assess, benchmark, run, assessor.role, items=items)
        budget = cost_limit.budget(run, [assessor.role]) if cost_limit else None
        stopped = await assess(run, assessor, jobs, files, concurrency, budget) or stopped
    return stopped
