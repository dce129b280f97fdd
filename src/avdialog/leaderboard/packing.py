"""From a run to a submission, leaving out all that must not leave the machine."""

import os
import re
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel

from avdialog.base.validation import validate
from avdialog.data.dataset import Source
from avdialog.leaderboard.submission import (
    KIND,
    Found,
    Said,
    Submission,
    SubmittedVerdict,
    recordings_of,
)
from avdialog.leaderboard.submission_file import MEMBER
from avdialog.reports.media_digests import record_media
from avdialog.reports.result import EvalResult
from avdialog.runs.folder import Run, RunAudio
from avdialog.runs.journal import Jobs, Journal, JournalRecord, repeat_variants
from avdialog.runs.manifest import AssessorRecord, Manifest

#: From where a path or URL starts to its last separator.
_FOLDERS = re.compile(r"""(?:^|(?<=[:=\s"'(+]))(?:[A-Za-z]:|~\w*|\.{1,2})?[\\/](?:.*[\\/])?""")
_SECRET = re.compile(r"key|token|secret|passw|auth|credential|cookie|header|url", re.IGNORECASE)
_SECRET_VARIABLE = re.compile(r"KEY|TOKEN|SECRET|PASSW")
_SHORTEST_SECRET = 8
_NOTHING = {"text": "", "turns": [], "utterances": [], "spoken": False}
_GONE = "(left out)"


def pack(result: EvalResult, name: str | None = None) -> Submission:
    """Failures and arms stay behind: errors name local files, and an arm may hold a label."""
    benchmark, run = result.benchmark, result.run
    lines = [line for line in _lines(run, run.replies) if line.output.get("text", "") is not None]
    if result.scored_as_written:
        lines = [*map(_as_written, lines)]
    if run.manifest.model.imported:  # where an absent reply is wrong, not still to come
        given = {line.key for line in lines}
        absent = (item.key for item in run.items if item.key not in given)
        lines += [JournalRecord(key, status="refused", output=_NOTHING) for key in absent]
    replies = [
        {"key": e.key, "variant": e.variant, "status": e.status, "output": _kept(e.output, Said)}
        for e in lines
    ]
    scores = {name: task.score.value if task.score else None for name, task in result.tasks.items()}
    scores |= {name: s.value for name, s in result.aggregates.items() if s and s.low is not None}
    record_media(benchmark, run)
    record = {
        "kind": KIND,
        "name": name or scrubbed(run.manifest.model.label),
        "manifest": _manifest(run.manifest),
        "replies": replies,
        "verdicts": verdicts_of(run),
        "cost": result.usage["model"].cost if "model" in result.usage else None,
        "scores": scores,
    }
    return validate(Submission, record, f"the submission of {run.folder}")


def write_submission(submission: Submission, path: Path, audio: RunAudio | None) -> None:
    """With `audio`, a ZIP file that holds the replies' speech too. One run gives one file."""
    head = submission.model_dump_json(include={"format"})[:-1]
    text = f"{head},{submission.model_dump_json(exclude_unset=True, exclude={'format'})[1:]}\n"
    if audio is None:
        path.write_bytes(text.encode())
        return
    outputs = (reply.line().output for reply in submission.replies)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(zipfile.ZipInfo(MEMBER), text, zipfile.ZIP_DEFLATED)
        for name in sorted({name for output in outputs for name in recordings_of(output)}):
            archive.writestr(
                zipfile.ZipInfo(name), audio.file(name).read(), zipfile.ZIP_DEFLATED, 1
            )


def verdicts_of(run: Run) -> dict[str, list[SubmittedVerdict]]:
    """Of the latest assessors, without their reasons."""
    return {
        role: [
            SubmittedVerdict(key=line.key, variant=line.variant, output=_kept(line.output, Found))
            for line in _lines(run, run.verdicts(record))
        ]
        for role, record in run.manifest.assessors.items()
        if not record.unavailable
    }


def assessors_of(manifest: Manifest) -> dict[str, AssessorRecord]:
    return {
        role: AssessorRecord(
            **scrubbed(record.model_dump(exclude={"unavailable"})),
            unavailable=record.unavailable and "it could not be run",
        )
        for role, record in manifest.assessors.items()
    }


def scrubbed(value: Any, name: str = "") -> Any:
    """A setting without its folders, hosts and keys.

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


def _manifest(manifest: Manifest) -> Manifest:
    record, source = manifest.model_dump(exclude={"assessors"}), manifest.data.source
    record["model"]["endpoints"] = []
    record["data"]["location"] = source.name
    kept = source.model_dump(include={"name", "description", "official", "voice"})
    record["data"]["source"] = Source(**kept).model_dump(exclude_unset=True)
    if record["prompts"]:
        record["prompts"]["details"] = {}
    return Manifest(**scrubbed(record), assessors=assessors_of(manifest))


def _lines(run: Run, journal: Journal) -> Iterator[JournalRecord]:
    for item, variant in Jobs(run.items, repeat_variants(run.manifest.repeats)):
        if (line := journal.get(item.key, variant)) and not line.failed:
            yield line


def _as_written(line: JournalRecord) -> JournalRecord:
    """For rules that score a saved reply whole. No other `raw` text leaves the machine."""
    output = {key: each for key, each in line.output.items() if key != "removed"}
    return replace(line, output=output | {"text": output["raw"]}) if "raw" in output else line


def _kept(value: Any, shape: Any) -> Any:
    """The part of `value` that the type `shape` has a place for."""
    if isinstance(value, str):
        return value.encode(errors="replace").decode()  # a reply may hold half a surrogate pair
    if isinstance(shape, type) and issubclass(shape, BaseModel):
        fields = shape.model_fields
        return {k: _kept(each, fields[k].annotation) for k, each in value.items() if k in fields}
    if isinstance(value, Mapping):
        return {key: _kept(each, get_args(shape)[-1]) for key, each in value.items()}
    if isinstance(value, list):
        return [_kept(each, get_args(shape)[-1]) for each in value]
    return value
