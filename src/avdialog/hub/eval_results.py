"""The Hub's `.eval_results` entry for a model, and the `eval.yaml` that such entries refer to."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

import yaml
from huggingface_hub import EvalResultEntry, HfApi, eval_result_entries_to_yaml

from avdialog.base.errors import InputError
from avdialog.base.paths import Location
from avdialog.base.progress import print_status
from avdialog.base.writers import digest, write_text
from avdialog.benchmarks.base import Benchmark
from avdialog.data.dataset import INDEX_FILE, DatasetIndex, read_index
from avdialog.data.hub import hub_errors, hub_id, parse_hub_id, propose_files
from avdialog.leaderboard.submit import scrubbed
from avdialog.reports.result import EvalResult
from avdialog.runs.manifest import DataRecord

#: The Hub checks `eval.yaml` when it is pushed, against its own list of frameworks.
PROPOSAL = "eval.proposed.yaml"
OVERALL = "overall"


def write_eval_results(result: EvalResult, to: Location, dataset: str | None) -> str:
    """Write a run's scores in a model's clone, or propose them to its Hub repository.

    `dataset` is the Hub id of the run's data, by default the one that it was run on. Return the
    file's path, or the pull request's URL.
    """
    benchmark, data = result.benchmark, result.run.manifest.data
    repo, revision = _resolve_dataset(benchmark, data, dataset)
    if not (scores := list(_scores(result, data))):
        raise InputError(
            "the run has no task that is whole, complete and scored.",
            "repeat `avdialog run` without --limit, and with a judge where one is needed.",
        )
    if left := [task for task in result.tasks if task not in {each[0] for each in scores}]:
        print_status(
            f"Left out of .eval_results, as not whole, complete and scored: {', '.join(left)}."
        )
    # Runs of one model under other settings lie side by side.
    suffix = digest([repo, str(result.signature)])[:8]
    path = f".eval_results/{repo.partition('/')[2]}-{suffix}.yaml"

    def text(revision: str | None) -> str:
        entries = [
            EvalResultEntry(repo, task, round(value, 2), revision, notes=notes)
            for task, value, notes in scores
        ]
        return _dump(eval_result_entries_to_yaml(entries))

    folder, model = Path(to).expanduser(), hub_id(os.fspath(to))
    if folder.is_dir():
        commit = revision if re.fullmatch(r"[0-9a-f]{40}", revision) else None
        write_text(folder / path, text(commit))
        return str(folder / path)
    if not model or model[1]:
        raise InputError(f"{to}: no such folder.", "give the model's clone, or its Hub id.")
    api = HfApi()
    with hub_errors(model[0], "model", write=True):
        user = api.whoami()["name"]
        content = text(_verify_revision(api, repo, revision, data))
        title = f"Add results on {repo} ({digest(content)[:8]})"
        return propose_files(api, model[0], "model", {path: content.encode()}, title, user)


def eval_yaml(benchmark: Benchmark, index: DatasetIndex) -> str:
    """Return a dataset's `eval.yaml`, with an id for each score that an entry can hold."""
    tasks = [{"id": task, "config": task, "split": "test"} for task in index.tasks]
    fields = {
        "name": index.source.name,
        "description": index.source.description,
        "evaluation_framework": "avdialog",
        "tasks": [*([{"id": OVERALL}] if OVERALL in benchmark.display.headline else []), *tasks],
    }
    return (
        f"# Rename this to eval.yaml once the Hub lists avdialog as a framework.\n{_dump(fields)}"
    )


def _resolve_dataset(benchmark: Benchmark, data: DataRecord, given: str | None) -> tuple[str, str]:
    if not (named := parse_hub_id(data.location if given is None else given)):
        cause = "the run's data is not on the Hub" if given is None else f'"{given}" is no Hub id'
        raise InputError(
            f"{cause}, and an .eval_results entry must name a Hub dataset.",
            "give the OWNER/NAME that holds this data with --eval-dataset; `avdialog publish` and "
            "`avdialog data push` upload it.",
        )
    name, paper = (
        re.sub(r"[\W_]|bench(mark)?", "", text.lower())
        for text in (named[0].partition("/")[2], benchmark.title.partition(":")[0])
    )
    if name == paper and not data.source.official and given not in (None, data.location):
        raise InputError(
            f"{named[0]} is named for the paper's benchmark, and the run's data is "
            f"{data.source.description}.",
            "give the Hub id of the data that was run.",
        )
    return named[0], named[1] or "main"


def _scores(result: EvalResult, data: DataRecord) -> Iterator[tuple[str, float, str]]:
    """Yield the name, value and notes of each score that covers a whole task of the dataset."""
    whole = {name for name, task in data.tasks.items() if task.selected == task.available}
    benchmark, run = result.benchmark, result.run
    # Of replies made elsewhere, some rules would drop the absent ones from the mean.
    whole -= {i.task for i in run.items if benchmark.is_asked(i) and not run.replies.done(i.key)}
    tasks, conditions = benchmark.task_names, run.manifest.conditions
    needed = {t for t in tasks if benchmark.get_task(t).required_items(run.items, conditions)}
    scores = {
        name: task.score
        for name, task in result.tasks.items()
        if name in whole and name in result.estimates
    }
    if result.complete and whole >= needed:
        scores = {OVERALL: result.aggregates.get(OVERALL), **scores}
    # A judge or a voice may be named by its path.
    signature = "|".join(scrubbed(result.signature.segments()))
    source = scrubbed(data.source.description).rstrip(".")
    # An entry is filed under a model's name, so it must say if another answered.
    model = ""
    if result.model != run.manifest.model.label:
        model = f"Model: {scrubbed(result.model)}. "
    for name, score in scores.items():
        if score:
            notes = f"{model}Data: {source}."
            if score.low is not None:
                notes += f" 95% interval: {score.low:.1f} to {score.high:.1f}."
            yield name, score.value, f"{notes} Signature: {signature}"


def _verify_revision(api: HfApi, repo: str, revision: str, data: DataRecord) -> str | None:
    """Return the dataset's commit that holds the run's items, or None for an unbuilt layout."""
    with hub_errors(repo):
        state = api.dataset_info(repo, revision=revision)
        if any(file.rfilename == INDEX_FILE for file in state.siblings or ()):
            file = api.hf_hub_download(repo, INDEX_FILE, repo_type="dataset", revision=state.sha)
            index = read_index(Path(file).parent)
            theirs = {name: task.fingerprint for name, task in index.tasks.items()}
            if all(theirs.get(name) == task.fingerprint for name, task in data.tasks.items()):
                return state.sha
        elif data.source.official or data.location.partition("@")[0] == repo:
            return None
    raise InputError(
        f"{repo} does not hold the items that were run ({data.source.name}).",
        "give the Hub id of that data with --eval-dataset, with @REVISION if it has changed since.",
    )


def _dump(value: object) -> str:
    return str(yaml.safe_dump(value, sort_keys=False, allow_unicode=True, width=10_000))
