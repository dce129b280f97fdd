"""`run --dry-run`: the first request and an estimate of the total. Nothing is sent or written."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from avdialog.api.asking import Plan
from avdialog.base.errors import ItemError
from avdialog.base.progress import printable
from avdialog.judging.assessor import announce
from avdialog.judging.judge import Judge
from avdialog.models.fitting import fit, without
from avdialog.models.remote.body import Blob, Body
from avdialog.models.remote.model import RemoteModel
from avdialog.models.settings import RemoteSettings, Settings
from avdialog.models.spec import open_model
from avdialog.models.turn import Request
from avdialog.results.evidence import to_assess
from avdialog.results.usage import tokens_text
from avdialog.runs.folder import Run
from avdialog.runs.jobs import Job
from avdialog.runs.journal import Line

_SAMPLES = 3
_FEWEST_OUTPUT_TOKENS = 20
#: The instructions around a reply that a judge is given.
_JUDGE_TOKENS = 200


class Preview(dict[str, Any]):
    """The object that `--dry-run --json` prints. `str()` gives its text."""

    def __str__(self) -> str:
        lines = []
        if first := self["first_request"]:
            where = f" to {first['endpoint']}" if first["endpoint"] else ""
            lines += [f"First request, {first['key']}{where}:"]
            lines += [json.dumps(first["body"], indent=2, ensure_ascii=False), ""]
        for name, each in self["estimate"].items():
            line = f"The {name}: {each['requests']:,} requests"
            if each["input_tokens"] is not None:
                line += f", about {tokens_text(each)}"
                line += (
                    ", with no prices"
                    if each["cost"] is None
                    else f", costing about {each['cost']:,.4f}"
                )
            lines.append(f"{line}.")
        return printable("\n".join([*lines, *(f"- {note}" for note in self["notes"])]))


def preview(plan: Plan, run: Run, judge: Judge | None) -> Preview:
    by_task: dict[str, list[Job]] = {}
    for job in plan.jobs.lacking(run.replies):
        by_task.setdefault(job.item.task, []).append(job)
    settings = plan.settings.answering
    # A local model is not loaded, so its tokens are unknown.
    model = open_model(settings) if isinstance(settings, RemoteSettings) else None
    remote = model if isinstance(model, RemoteModel) else None
    result = Preview(first_request=None, estimate={}, notes=["Nothing was sent or written."])
    asked: Counter[str] = Counter()
    judged: Counter[str] = Counter()
    judges = [each for each in plan.benchmark.assessors(judge, ()) if each.is_judge]
    roles = [each.role for each in judges]
    for assessor in judges:
        verdicts = announce(run, assessor)
        for job in to_assess(plan.benchmark, run, assessor.role, items=plan.jobs.items):
            if not verdicts.done(job.item.key, job.variant):
                text = run.replies.results(job.variant)[job.item.key].output["text"]
                judged.update(_judging(max(_FEWEST_OUTPUT_TOKENS, len(text) / 3), 1))
    for task, jobs in by_task.items():
        samples = list(_samples(plan, remote, jobs, result))
        measured = _measured(plan, run, task)
        asked["requests"] += len(jobs)
        for job, body, guess in samples:
            weight = len(jobs) / len(samples)
            tokens = measured or _estimated(body, guess, settings)
            asked.update({name: weight * count for name, count in tokens.items()})
            reply = Line(job.item.key, output={"text": guess})
            if any(plan.benchmark.needs(role, job.item, reply) for role in roles):
                judged.update(_judging(tokens["output_tokens"], weight))
    result["estimate"]["model"] = _priced(asked, settings)
    if judge:
        result["estimate"]["judge"] = _priced(judged, judge.settings.answering)
    if remote:
        result["notes"].append(
            "Tokens are the means of a task's stored replies or, without any, a guess that may be "
            "out by a factor of three and allows for no thinking. A run with --limit 3 gives means."
        )
    return result


def _judging(size: float, replies: float) -> dict[str, float]:
    each = {"requests": 1, "input_tokens": _JUDGE_TOKENS + size, "output_tokens": size}
    return {name: replies * count for name, count in each.items()}


def _samples(
    plan: Plan, model: RemoteModel | None, jobs: Sequence[Job], result: Preview
) -> Iterator[tuple[Job, Body | None, str]]:
    """A few evenly spaced jobs, each with its body and a reply of the usual length."""
    step = max(1, len(jobs) // _SAMPLES)
    found = 0
    for job in jobs[::step]:
        try:
            request = plan.request(job)
            body = _body(plan, model, request) if model else None
        except ItemError as error:
            result["notes"].append(f"{job} would fail: {error}")
            continue
        result["first_request"] = result["first_request"] or {
            "key": job.item.key,
            "endpoint": model and model.endpoint,
            "body": body.outline() if body else _outline(request),
        }
        yield job, body, request.guess() if request.guess else ""
        found += 1
        if found == _SAMPLES:
            return


def _body(plan: Plan, model: RemoteModel, request: Request) -> Body:
    takes = without(model.takes, plan.drop)
    if plan.settings.answering is not plan.settings:
        takes -= {"audio"}  # a cascade sends a transcript in its place
    return model.body(replace(request, messages=fit(request.messages, takes)[0]))


def _outline(request: Request) -> list[dict[str, Any]]:
    return [
        {
            "role": message.role,
            "content": [p if isinstance(p, str) else {p.kind: p.file.name} for p in message.parts],
        }
        for message in request.messages
    ]


def _measured(plan: Plan, run: Run, task: str) -> Counter[str]:
    """The mean tokens of the task's stored replies."""
    lines = (run.replies.get(item.key) for item in plan.dataset.tasks[task])
    usages = [line.usage for line in lines if line and "input_tokens" in line.usage]
    mean: Counter[str] = Counter()
    for usage in usages:
        mean.update({name: count / len(usages) for name, count in usage.items() if name != "cost"})
    return mean


def _estimated(body: Body | None, guess: str, settings: Settings) -> dict[str, float]:
    output = max(_FEWEST_OUTPUT_TOKENS, len(guess) / 2)
    audio = (
        sum(Blob(b"", audio_seconds=blob.audio_seconds).usual_tokens for blob in body.blobs)
        if body
        else 0
    )
    return {
        "input_tokens": body.usual_tokens if body else 0,
        "audio_input_tokens": audio,
        "output_tokens": min(output, getattr(settings, "max_tokens", None) or output),
    }


def _priced(totals: Counter[str], settings: Settings) -> dict[str, Any]:
    remote = settings if isinstance(settings, RemoteSettings) else None
    return {
        "requests": round(totals["requests"]),
        **{n: round(totals[n]) if remote else None for n in ("input_tokens", "output_tokens")},
        "cost": remote.prices.cost(totals) if remote and remote.prices else None,
    }
