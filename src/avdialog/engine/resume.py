"""Starting a run, or resuming a stored one if its settings and data are unchanged."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from avdialog.base.errors import InputError
from avdialog.base.mappings import Difference, differing_values
from avdialog.base.paths import Location
from avdialog.base.progress import print_status
from avdialog.benchmarks.base import Benchmark
from avdialog.data.dataset import Dataset
from avdialog.data.items import Item, by_task, first_groups
from avdialog.engine.selection import ONLY
from avdialog.models.settings import IN_MEMORY, UNSTATED
from avdialog.runs.folder import Run, is_run, read_manifest
from avdialog.runs.journal import Jobs, repeat_variants
from avdialog.runs.manifest import (
    DataRecord,
    Manifest,
    ModelRecord,
    PromptRecord,
    TaskRecord,
    manifest_changes,
)


class OtherWeightsError(InputError):
    """A run's replies are those of another revision of its model."""


def open_stored_run(benchmark: Benchmark, folder: Path) -> Run:
    """Read a run, migrating in memory what an earlier version stored."""
    run = Run.open(folder)
    benchmark.bound_format.migrate(run)
    return run


def dataset_as_stored(dataset: Dataset, folder: Path | None) -> Dataset:
    """Return `dataset` as the run in `folder` read it, so that its letters keep their meaning."""
    if not folder or not (dataset.legacy_reader or dataset.row_options):
        return dataset
    if not is_run(folder):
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
    saved = list(filter(None, map(run.replies.get, keys)))
    # 0.1.0 read saved letters in the shuffled order, and so recorded no other.
    if saved and not any("lettered" in record.output for record in saved):
        return replace(stored, row_options={})
    return stored


def new_manifest(
    benchmark: Benchmark,
    location: Location,
    dataset: Dataset,
    model: ModelRecord,
    prompts: PromptRecord | None,
) -> Manifest:
    """Return the manifest of a new run, with no item selected yet."""
    tasks = {
        task: TaskRecord(fingerprint=dataset.fingerprints[task], available=len(items), selected=0)
        for task, items in dataset.tasks.items()
    }
    folder = Path(location).expanduser()
    where = str(folder.resolve() if folder.exists() else location)
    return Manifest(
        benchmark=benchmark.name,
        benchmark_file=benchmark.source_file,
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
    keep_judge: bool,
    dataset: Dataset | None = None,
) -> Run:
    """Return a new run, or the stored one with this command's selection. Nothing is written.

    Given the `dataset`, a run follows those edits of it that leave its replies valid.
    """
    if folder and is_run(folder):
        run = open_stored_run(benchmark, folder)
    else:
        run = Run(folder, manifest, [])
    items = dict(selected)
    in_arms: dict[str, int | None] = {}
    # Until something is answered, a mistyped setting may be corrected in place.
    if run.replies.has_results():
        if dataset:
            _follow_edits(benchmark, run, dataset)
        _refuse_other_object(run, manifest.model.settings)
        refuse_changes(run, manifest_changes(run.manifest, manifest))
        refuse_changes(run, _fixed_setting_changes(benchmark, run.manifest, manifest))
        in_arms = _keep_finished_items(benchmark, run, manifest, items)
        _carry_over(benchmark, run, manifest, keep_judge)
    for task, record in manifest.data.tasks.items():
        record.selected, record.in_arms = len(items.get(task, ())), in_arms.get(task)
    run.manifest = manifest
    run.items = [item for task in benchmark.task_names for item in items.get(task, ())]
    return run


def _refuse_other_object(run: Run, settings: Mapping[str, Any]) -> None:
    """Raise unless a model in memory is known to be the one that gave a run's replies."""
    stored = run.manifest.model.settings
    spec, old, new = str(settings.get("model")), stored.get("revision"), settings.get("revision")
    if not spec.startswith(IN_MEMORY) or stored.get("model") != spec or old == new:
        return
    if str(new).startswith(UNSTATED):
        raise InputError(
            f"{run.folder} has replies, and {spec} states no `revision`, so nothing shows that "
            "they are its own.",
            f"give a new folder or, if it is the same model with the same weights, resume with "
            f'model_settings={{"revision": {json.dumps(old)}}}.',
        )
    raise InputError(
        f"{run.folder} has the replies of other weights: the revision was {old}, now {new}.",
        "give a new folder for each version of the model.",
    )


def _follow_edits(benchmark: Benchmark, run: Run, dataset: Dataset) -> None:
    """Take a task's new fingerprint if all that was answered is still asked in the same way."""
    keeps = partial(benchmark.bound_format.keeps_reply, judged=bool(run.judges()))
    for task, record in run.manifest.data.tasks.items():
        if dataset.fingerprints.get(task, record.fingerprint) == record.fingerprint:
            continue
        stored = {item.key: item for item in run.items if item.task == task}
        variants = repeat_variants(run.manifest.repeats)
        done = [i for i in dataset.tasks[task] if any(run.replies.done(i.key, v) for v in variants)]
        if done and all(item.key in stored and keeps(stored[item.key], item) for item in done):
            print_status(f"The data of {task} has changed. Its {len(done):,} replies still hold.")
            # With nothing selected, no stored item keeps its earlier label.
            record.fingerprint, record.selected = dataset.fingerprints[task], 0


def _fixed_setting_changes(benchmark: Benchmark, old: Manifest, new: Manifest) -> list[Difference]:
    names = [name for name, rule in benchmark.Settings.rules_by_name().items() if rule.fixed]
    before, after = ({name: each.settings.get(name) for name in names} for each in (old, new))
    # Unlike other conditions, it has a meaning where it is absent.
    before[ONLY], after[ONLY] = old.conditions.get(ONLY), new.conditions.get(ONLY)
    return sorted(differing_values(before, after), key=str)


def _keep_finished_items(
    benchmark: Benchmark, run: Run, manifest: Manifest, items: dict[str, list[Item]]
) -> dict[str, int | None]:
    """Widen `items` to a stored run's finished tasks, so that a narrower command hides no work.

    Return how many items of each such task are asked in its arms.
    """
    records, in_arms = run.manifest.data.tasks, {}
    wider = [task for task, was in records.items() if was.selected > len(items.get(task, ()))]
    if not wider:
        return {}
    for task, stored in by_task(run.items).items():
        if task not in wider:
            continue
        if manifest.model.imported:
            # A side experiment's task with no reply is no finished work.
            answered = any(run.replies.done(item.key) for item in stored)
            if answered or benchmark.get_task(task).required_items(stored, {}):
                items[task] = stored
        elif _all_tried(benchmark, run, stored, manifest.repeats):
            now = len(items.get(task, ()))
            in_arms[task] = _items_in_arms(benchmark, run, stored, records[task].in_arms, now)
            items[task] = stored
    return in_arms


def _carry_over(benchmark: Benchmark, run: Run, manifest: Manifest, keep_judge: bool) -> None:
    """Copy into a new manifest what only the stored run knows."""
    earlier = run.manifest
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
        if role in benchmark.declared_assessors()
        and (not record.judge or (keep_judge and run.verdicts(record).has_results()))
    }


def _all_tried(benchmark: Benchmark, run: Run, items: Sequence[Item], repeats: int) -> bool:
    asked = list(filter(benchmark.is_asked, items))
    return not any(Jobs(asked, repeat_variants(repeats)).untried(run.replies))


def _items_in_arms(
    benchmark: Benchmark, run: Run, stored: Sequence[Item], earlier: int | None, now: int
) -> int | None:
    """Return the widest selection whose arms are finished, or else `now`. None is all items."""
    for count in (None, earlier):
        some = first_groups(stored, count)
        if len(some) > now and not any(Jobs(some, (), benchmark.arms(some)).untried(run.replies)):
            return count
    return now


def refuse_changes(run: Run, changes: Sequence[Difference | str]) -> None:
    """Raise `InputError` if there are `changes`, which would make new replies unlike the old."""
    if changes:
        names = (each.name for each in changes if isinstance(each, Difference))
        kind = OtherWeightsError if any(n.endswith("revision") for n in names) else InputError
        raise kind(
            f"{run.folder} was made with other settings: {'; '.join(map(str, changes))}.",
            "put them back to resume it, or give --out a new folder.",
        )
