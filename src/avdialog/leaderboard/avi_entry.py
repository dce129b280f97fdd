"""`submit --avi-entry`: a `--paper` run's entry for AVI-Bench's own leaderboard.

The fields and limits are those of docs/leaderboard/ in FudanCVL/AVI-Bench at commit 08ad96e.
"""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from avdialog.base.errors import InputError
from avdialog.base.paths import Location
from avdialog.base.progress import print_status
from avdialog.base.writers import digest, write_json
from avdialog.benchmarks.avi import paper
from avdialog.benchmarks.avi.benchmark import Avi
from avdialog.benchmarks.avi.data.rows import HUB_ID
from avdialog.benchmarks.avi.judges import FENSE, OFFICIAL_FENSE, REWRITE
from avdialog.benchmarks.avi.tasks import STAGES, TASKS
from avdialog.leaderboard.submit import scrubbed
from avdialog.models.settings import components
from avdialog.reports.result import EvalResult
from avdialog.reports.signature import ignored_inputs
from avdialog.runs.manifest import Manifest
from avdialog.runs.model_identity import MODEL
from avdialog.version import __version__

#: What the leaderboard's entries call the paper's release of the data.
_BENCHMARK_VERSION = "paper-2606.07643"
_LEVELS = {"l1_task": "L1", "l2_modality": "L2", "l3_stage": "L3", "l4_domain": "L4"}
_MAX_NOTES_CHARS = 1000
_MAX_SLUG_CHARS = 80
_MAX_ENTRY_BYTES = 64 * 1024
#: The start of the notes, by which an earlier entry is known as ours.
_MARK = "Scored with avdialog"
#: The fields that only the submitter knows. They stay null, which the official validator rejects,
#: since a placeholder could pass it.
_REQUIRED = {
    "provider": "who made the model",
    "model_release_date": "YYYY-MM-DD",
    "model_release_source_url": "the maker's https page that shows that date",
    "source.url": "a public https page with these results",
}
#: A run stores no date, and its files' times change when it is copied.
_OPTIONAL = {"evaluation_date": "YYYY-MM-DD, optional", "submitter": "your Hub name, optional"}
_SUBMITTER_FIELDS = _REQUIRED | _OPTIONAL
_PAPER_RUN = f"`avdialog run avi --paper --data {HUB_ID}`"


def write_avi_entry(
    result: EvalResult, file: Location, *, name: str | None = None, board: str | None = None
) -> str:
    """Write a run's entry, print what is left to do, and return the file's path.

    `board` is the `--to` of the same command.
    """
    if causes := list(_refusals(result)):
        listed = "".join(f"\n- {error.problem} Fix: {error.fix}" for error in causes)
        raise InputError(f"{result.run.folder} cannot go on AVI-Bench's leaderboard:{listed}")
    notes, left_out = _fit_notes(_note_sentences(result))
    entry, path = _make_entry(result, name, notes), Path(file).expanduser()
    kept = _earlier_fields(path, entry)
    if path.suffix.lower() != ".json":
        raise InputError(f'"{file}" is no name for an entry.', "end it in .json.")
    if board and Path(board).expanduser().resolve() in (path.resolve(), path.resolve().parent):
        raise InputError(
            f"the board in {board} would take {path} for a submission.",
            "give --avi-entry a file outside that folder.",
        )
    for field, value in kept.items():
        owner, key = _locate(entry, field)
        owner[key] = value
    write_json(path, entry)
    print_status("\n".join(_next_steps(path, list(kept), left_out)))
    return str(path)


def _refusals(result: EvalResult) -> Iterator[InputError]:
    """Yield each reason why a run's scores cannot be ranked with the paper's."""
    benchmark, manifest = result.benchmark, result.run.manifest
    if not isinstance(benchmark, Avi):
        yield InputError(
            f"it is a run of {benchmark.name}, not of avi.",
            f"leave out --avi-entry, or give the folder of {_PAPER_RUN}.",
        )
        return
    if manifest.model.imported:
        yield InputError(
            "its replies were made elsewhere, under unknown conditions.",
            f"ask the model with {_PAPER_RUN}.",
        )
    elif not benchmark.settings.paper:
        yield InputError("it is not a --paper run.", f"make one with {_PAPER_RUN}.")
    elif benchmark.settings.is_strict:
        yield InputError("its rules are strict.", "repeat `avdialog run` without --rules.")
    elif not (manifest.prompts and manifest.prompts.name == "official"):
        yield InputError(
            "its prompts are not the official ones.",
            "make a new run with --prompts and a clone of github.com/FudanCVL/AVI-Bench.",
        )
    if not manifest.data.source.official:
        yield InputError(
            f"its data is {result.source.rstrip('.')}.", f"make a new run with --data {HUB_ID}."
        )
    yield from _missing_work(result)
    yield from _changed_conditions(manifest)


def _missing_work(result: EvalResult) -> Iterator[InputError]:
    manifest = result.run.manifest
    if short := paper.uncovered_tasks(manifest):
        yield InputError(
            f"it does not cover all rows of {', '.join(short)}.",
            "repeat `avdialog run` without --limit and --tasks, on data that has every task.",
        )
    if not result.complete:
        failed = sum(task.failed for task in result.tasks.values())
        pending = sum(task.pending for task in result.tasks.values())
        yield InputError(
            f"it is incomplete: {failed} failed and {pending} not done yet.",
            "repeat `avdialog run`, with its --judge.",
        )
    judge = manifest.assessors.get(REWRITE)
    if judge is None or judge.unavailable:
        yield InputError(
            "its replies are not rewritten.",
            f"run `avdialog judge` on it with --judge; the paper used {paper.JUDGE}.",
        )
    for name, task in result.tasks.items():
        if task.score is None and not (task.failed or task.pending):
            fix = "the entry needs every task, so mend that and make a new run."
            if name == "AVC" and FENSE in result.trials[0].outputs.unavailable:
                fix = "run `avdialog judge` on it where FENSE's two models can be had."
            yield InputError(f"{name} has no score: {str(task.reason).rstrip('.')}.", fix)
        elif task.score and not 0 <= round(task.score.value, 2) <= 100:
            # The official rules let a caption's cosine be negative.
            yield InputError(
                f"{name} scores {task.score.value:.2f}, and an entry's scores are 0 to 100.",
                "look at its replies with `avdialog report`.",
            )


def _changed_conditions(manifest: Manifest) -> Iterator[InputError]:
    """Yield the differences that a note cannot excuse, since the leaderboard shows no notes."""
    if drop := manifest.model.settings.get("drop"):
        yield InputError(f"it is an ablation (--drop {drop}).", "make a new run without --drop.")
    if kinds := ignored_inputs(manifest):
        yield InputError(
            f"the model's server dropped {' and '.join(kinds)} inputs.",
            "find the cause with `avdialog doctor`, and make a new run.",
        )
    fense = manifest.assessors.get(FENSE)
    if fense and not fense.unavailable and fense.settings != OFFICIAL_FENSE:
        official = " ".join(f"--set {key}={model}" for key, model in OFFICIAL_FENSE.items())
        yield InputError(
            f"AVC is scored with {fense.label}, not with FENSE's own two models.",
            f"run `avdialog judge` on it with {official}.",
        )


def _make_entry(result: EvalResult, name: str | None, notes: str) -> dict[str, Any]:
    manifest = result.run.manifest
    scores = {
        "overall": _exact_score(result, "overall"),
        "stages": {stage: _exact_score(result, stage) for stage in STAGES},
        "taxonomy": {field: _exact_score(result, level) for field, level in _LEVELS.items()},
        "tasks": {task: _exact_score(result, task) for task in TASKS},
    }
    # The default says if another model answered, since the page shows only this name.
    name = scrubbed((name or "").strip() or result.model)
    slug = "-".join(re.findall("[a-z0-9]+", name.lower()))[:_MAX_SLUG_CHARS].rstrip("-")
    # Each evaluation of a model needs an id of its own.
    suffix = digest([scrubbed(manifest.model.settings), str(result.signature), scores])[:8]
    rows = sum(task.items for task in result.tasks.values())
    return {
        "id": f"{slug or 'model'}-avdialog-{suffix}",
        "model_name": name,
        "provider": None,
        "model_id": _model_id(manifest),
        "model_release_date": None,
        "model_release_source_url": None,
        "benchmark_version": _BENCHMARK_VERSION,
        "source": {"type": "participant", "url": None},
        "evaluation_date": None,
        "coverage": {
            "status": "full",
            "tasks_completed": len(TASKS),
            "tasks_total": len(TASKS),
            "samples_completed": rows,
            "samples_total": rows,
        },
        "scores": scores,
        "submitter": None,
        "notes": notes,
    }


def _exact_score(result: EvalResult, name: str) -> float | None:
    """Return a score to two decimals, as the paper's are, or None if it is approximate."""
    score = result.score(name)
    if score is None or result.benchmark.get_metric(name).approximate:
        return None
    return round(score.value, 2)


def _model_id(manifest: Manifest) -> str:
    """Return the server's name for the model, which may be a dated snapshot, or else the spec's."""
    stages, answers = components(manifest.model.settings), manifest.answers.get(MODEL)
    names = {stage: spec.partition(":")[2] or spec for stage, spec in stages.items()}
    if answers and answers.answered_by:
        names["answer" if "answer" in names else "model"] = max(answers.answered_by, key=len)
    return " + ".join(map(scrubbed, names.values()))


def _note_sentences(result: EvalResult) -> list[str]:
    """Return the sentences of the notes, with those on this run before those on every run."""
    assert result.paper
    sentences = [f"{_MARK} {__version__}, not the official code, so L2 to L4 are not reported."]
    if result.model != result.run.manifest.model.label:
        sentences.append(f"The model is {result.model}.")
    needless = (paper.FAILED_REQUESTS, paper.RECONSTRUCTIONS)
    sentences += [each for each in result.paper.differences if each not in needless]
    # One at a time, since scrubbing removes all that lies between two paths.
    first, *rest = map(scrubbed, sentences)
    return [first, f"Signature: {'|'.join(scrubbed(result.signature.segments()))}.", *rest]


def _fit_notes(sentences: Sequence[str]) -> tuple[str, Sequence[str]]:
    """Join as many whole sentences as the notes can hold. Return the text, and the others."""
    count, text = len(sentences), " ".join(sentences)
    while len(text) > _MAX_NOTES_CHARS:
        count -= 1
        text = " ".join([*sentences[:count], f"Notes that do not fit: {len(sentences) - count}."])
    return text, sentences[count:]


def _earlier_fields(path: Path, entry: dict[str, Any]) -> dict[str, Any]:
    """Return what the submitter filled in at `path`. Raise if that file may not be replaced."""
    # An empty file, as `mktemp` makes, holds nothing to lose.
    if not path.exists() or (path.is_file() and not path.stat().st_size):
        return {}
    earlier, fix = _read_own_entry(path), "choose another name, or move that file."
    if earlier is None or not earlier.keys() <= entry.keys():
        raise InputError(
            f"{path} exists and is not an entry that avdialog wrote, so it is not replaced.", fix
        )
    filled = {}
    for field in _SUBMITTER_FIELDS:
        owner, key = _locate(earlier, field)
        if owner.get(key):
            filled[field] = owner[key]
    if filled and earlier.get("model_id") != entry["model_id"]:
        raise InputError(f"{path} is filled in for another model, so it is not replaced.", fix)
    return filled


def _read_own_entry(path: Path) -> dict[str, Any] | None:
    if not path.is_file() or path.stat().st_size > _MAX_ENTRY_BYTES:
        return None
    try:
        entry = json.loads(path.read_bytes())
    except (ValueError, RecursionError):
        return None
    if not (isinstance(entry, dict) and isinstance(entry.get("source"), dict)):
        return None
    return entry if str(entry.get("notes")).startswith(_MARK) else None


def _locate(entry: dict[str, Any], field: str) -> tuple[dict[str, Any], str]:
    """Return the object that holds a field such as `source.url`, and the field's key in it."""
    owner, _, key = field.rpartition(".")
    return (entry[owner] if owner else entry), key


def _next_steps(path: Path, kept: Sequence[str], left_out: Sequence[str]) -> Iterator[str]:
    if kept:
        yield f"Kept from the earlier {path}: {', '.join(kept)}."
    if unfilled := {field: hint for field, hint in _SUBMITTER_FIELDS.items() if field not in kept}:
        yield f"Fill in these fields of {path}:"
        yield from (f"  {field}: {hint}" for field, hint in unfilled.items())
    yield (
        "Check model_id. Then, in a fork of github.com/FudanCVL/AVI-Bench, append the entry to\n"
        '"entries" in docs/leaderboard/data/results.json, run '
        "`python3 docs/leaderboard/validate_results.py`,\nand open a pull request."
    )
    if left_out:
        yield f"The notes hold {_MAX_NOTES_CHARS:,} characters, so put these in its description:"
        yield from (f"  {sentence}" for sentence in left_out)
