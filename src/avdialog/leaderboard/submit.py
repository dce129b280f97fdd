"""`avdialog submit`: packing a run as a submission, without what must not leave the machine."""

import os
import re
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic import ValidationError

from avdialog.base.errors import InputError, MediaError
from avdialog.base.paths import Location
from avdialog.base.validation import validate
from avdialog.benchmarks.base import Benchmark
from avdialog.catalog.loader import open_data
from avdialog.data.dataset import Source
from avdialog.data.hub import hub_id
from avdialog.leaderboard.store import FolderStore, entry_path
from avdialog.leaderboard.submission import (
    KIND,
    AnyReply,
    Submission,
    SubmittedVerdict,
    recordings_of,
)
from avdialog.leaderboard.submission_file import MEMBER, content_id, read_submission
from avdialog.protocols.base import UNSPOKEN
from avdialog.reports.media_digests import record_media
from avdialog.reports.result import EvalResult
from avdialog.runs.folder import Run, RunAudio
from avdialog.runs.journal import Jobs, Journal, JournalRecord, repeat_variants
from avdialog.runs.manifest import AssessorRecord, Manifest
from avdialog.runs.outputs import Output, submitted_part

#: From where a path or URL starts to its last separator.
_FOLDERS = re.compile(r"""(?:^|(?<=[:=\s"'(+]))(?:[A-Za-z]:|~\w*|\.{1,2})?[\\/](?:.*[\\/])?""")
_SECRET = re.compile(r"key|token|secret|passw|auth|credential|cookie|header|url", re.IGNORECASE)
_SECRET_VARIABLE = re.compile(r"KEY|TOKEN|SECRET|PASSW")
_SHORTEST_SECRET = 8
_NOTHING = {"text": "", "turns": [], "utterances": [], "spoken": False}
_GONE = "(left out)"


def submit(
    result: EvalResult, to: Location, *, name: str | None = None, audio: bool = False
) -> str:
    """Write to a folder, or open a pull request on a Hub dataset. Return the path or the URL."""
    run = result.run
    if not run.replies.has_results():
        raise InputError(f"{run.folder} has no reply yet.", "repeat `avdialog run` first.")
    submission = pack(result, name)
    with TemporaryDirectory() as scratch:
        file = Path(scratch) / ("submission.zip" if audio else "submission.json")
        try:
            _write_submission(submission, file, run.audio if audio else None)
        except MediaError as error:
            raise InputError(str(error), "restore the file, or leave out --with-audio.") from error
        # Validate it now, so that the sender learns of anything that a board would refuse.
        read_submission(file, f"the submission of {run.folder}")
        content = content_id(file)
        if hub_id(os.fspath(to)):
            from avdialog.leaderboard.hub_store import open_pull_request

            return open_pull_request(os.fspath(to), file, submission.name, content)
        store = FolderStore(Path(to).expanduser())
        path = entry_path(submission.name, content, file.suffix, None)
        store.add(path, file)
        return str(store.fetch(path))


def leaves_out_items(result: EvalResult) -> bool:
    """Return whether a run lacks items of its data that a board requires of a ranked entry."""
    benchmark, manifest = result.benchmark, result.run.manifest
    tasks, conditions = manifest.data.tasks, manifest.conditions
    short = [name for name, task in tasks.items() if task.selected < task.available]
    if not short:
        return False
    try:  # which items a run's languages leave out, only the data says
        dataset = open_data(benchmark, manifest.data.location, short, media=False)
    except InputError:
        return UNSPOKEN not in conditions and conditions.get("lang", "all") == "all"
    return any(
        len(benchmark.get_task(name).required_items(items, conditions)) > tasks[name].selected
        for name, items in dataset.tasks.items()
    )


def pack(result: EvalResult, name: str | None = None) -> Submission:
    """Return a run's submission.

    Failures and arms stay behind, since errors name local files and an arm may hold a label.
    """
    benchmark, run = result.benchmark, result.run
    records = [
        record for record in _records(run, run.replies) if record.output.get("text", "") is not None
    ]
    if result.scored_as_written:
        records = [*map(_as_written, records)]
    if run.manifest.model.imported:  # where an absent reply is wrong, not still to come
        given = {record.key for record in records}.union(result.trials[0].outputs.failures)
        absent = (item.key for item in run.items if item.key not in given)
        records += [JournalRecord(key, status="refused", output=_NOTHING) for key in absent]
    replies = [
        {
            "key": record.key,
            "variant": record.variant,
            "status": record.status,
            "output": _marked_fields(AnyReply, record, run),
        }
        for record in records
    ]
    scores = {name: task.score.value if task.score else None for name, task in result.tasks.items()}
    scores |= {name: s.value for name, s in result.aggregates.items() if s and s.low is not None}
    record_media(benchmark, run)
    fields = {
        "kind": KIND,
        "name": name or scrubbed(run.manifest.model.label),
        "manifest": _manifest(benchmark, run.manifest),
        "replies": replies,
        "verdicts": verdicts_of(benchmark, run),
        "cost": result.usage["model"].cost if "model" in result.usage else None,
        "scores": scores,
    }
    return validate(Submission, fields, f"the submission of {run.folder}")


def verdicts_of(benchmark: Benchmark, run: Run) -> dict[str, list[SubmittedVerdict]]:
    """Return by role the marked fields of the latest assessors' verdicts."""
    verdicts, assessors = {}, benchmark.declared_assessors()
    for role, assessor in run.manifest.assessors.items():
        if role not in assessors:
            raise InputError(
                f'{run.folder} has verdicts of "{role}", which {benchmark.name} no longer has.',
                "repeat `avdialog run` with this version of the benchmark.",
            )
        if not assessor.unavailable:
            output = assessors[role].Output
            verdicts[role] = [
                SubmittedVerdict(
                    key=r.key, variant=r.variant, output=_marked_fields(output, r, run)
                )
                for r in _records(run, run.verdicts(assessor))
            ]
    return verdicts


def assessors_of(manifest: Manifest) -> dict[str, AssessorRecord]:
    """Return a run's latest assessors, without paths, keys or error messages."""
    return {
        role: AssessorRecord(
            **scrubbed(record.model_dump(exclude={"unavailable"})),
            unavailable=record.unavailable and "it could not be run",
        )
        for role, record in manifest.assessors.items()
    }


def scrubbed(value: Any, name: str = "") -> Any:
    """Return a setting without its folders, hosts and keys.

    >>> scrubbed({"model": "hf:/home/a b/tuned/", "extra": {"api_key": "k", "max_tokens": 9}})
    {'model': 'hf:tuned', 'extra': {'api_key': '(left out)', 'max_tokens': 9}}
    >>> scrubbed(["hf:Qwen/Qwen2-Audio", "python:../mine.py:make"])
    ['hf:Qwen/Qwen2-Audio', 'python:mine.py:make']
    """
    if _SECRET.search(name) and isinstance(value, str | Mapping | list):
        return _GONE
    if isinstance(value, Mapping):
        return {scrubbed(key): scrubbed(each, key) for key, each in value.items()}
    if isinstance(value, list):
        return [scrubbed(each) for each in value]
    if not isinstance(value, str):
        return value
    secrets = (each for key, each in os.environ.items() if _SECRET_VARIABLE.search(key))
    if any(len(secret) >= _SHORTEST_SECRET and secret in value for secret in secrets):
        return _GONE
    value = re.sub(r"(://\S*?)\?\S*", r"\1", value)
    return _FOLDERS.sub("", re.sub(r"[\\/]+(?=#|$)", "", value))


def _write_submission(submission: Submission, path: Path, audio: RunAudio | None) -> None:
    """Write JSON or, with `audio`, a ZIP file with the replies' speech. One run gives one file."""
    head = submission.model_dump_json(include={"format"})[:-1]
    text = f"{head},{submission.model_dump_json(exclude_unset=True, exclude={'format'})[1:]}\n"
    if audio is None:
        path.write_bytes(text.encode())
        return
    outputs = (reply.record().output for reply in submission.replies)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(zipfile.ZipInfo(MEMBER), text, zipfile.ZIP_DEFLATED)
        for name in sorted({name for output in outputs for name in recordings_of(output)}):
            archive.writestr(
                zipfile.ZipInfo(name), audio.file(name).read(), zipfile.ZIP_DEFLATED, 1
            )


def _manifest(benchmark: Benchmark, manifest: Manifest) -> Manifest:
    record, source = manifest.model_dump(exclude={"assessors"}), manifest.data.source
    record["model"]["endpoints"] = []
    record["data"]["location"] = source.name
    kept = source.model_dump(include={"name", "description", "official", "voice"})
    record["data"]["source"] = Source(**kept).model_dump(exclude_unset=True)
    if record["benchmark_file"]:  # a board scores by its own copy
        del record["benchmark_file"]["definition"]
    if record["prompts"]:
        record["prompts"]["details"] = {}
    record = scrubbed(record)
    # A benchmark's own names, such as "keyword_spotting", say nothing of what they hold.
    record["data"]["tasks"] = {
        # Local files' times would make one run give several files.
        name: task.model_dump() | {"checked": None}
        for name, task in manifest.data.tasks.items()
    }
    record["conditions"] = {name: scrubbed(text) for name, text in manifest.conditions.items()}
    closed = benchmark.Settings.closed_names()
    record["settings"] |= {name: v for name, v in manifest.settings.items() if name in closed}
    return Manifest(**record, assessors=assessors_of(manifest))


def _records(run: Run, journal: Journal) -> Iterator[JournalRecord]:
    for item, variant in Jobs(run.items, repeat_variants(run.manifest.repeats)):
        if (record := journal.get(item.key, variant)) and not record.failed:
            yield record


def _as_written(record: JournalRecord) -> JournalRecord:
    """Restore a saved reply's whole text, for rules that score that. No other `raw` is sent."""
    output = {key: each for key, each in record.output.items() if key != "removed"}
    return replace(record, output=output | {"text": output["raw"]}) if "raw" in output else record


def _marked_fields(output: type[Output], record: JournalRecord, run: Run) -> dict[str, Any]:
    try:
        return submitted_part(output, record.output).model_dump(mode="json", exclude_unset=True)
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"]))
        raise InputError(
            f'{run.folder}, {record.key}: "{field}" cannot be submitted: {first["msg"]}.',
            "run or judge it again with this version of the benchmark.",
        ) from None
