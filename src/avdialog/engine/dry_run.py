"""`run --dry-run`: the first request, and an estimate of the cost. No model is asked."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from avdialog.base.errors import ItemError
from avdialog.base.progress import escape_unprintable
from avdialog.engine.assessment import register_assessor
from avdialog.engine.plan import RunPlan
from avdialog.judging.judge import Judge
from avdialog.judging.response import Response
from avdialog.models.base import PICTURES, Message, Request
from avdialog.models.http.body import MediaBlob, RequestBody
from avdialog.models.http.model import RemoteModel
from avdialog.models.inputs import filter_media
from avdialog.models.live.settings import LiveSettings
from avdialog.models.registry import open_model
from avdialog.models.settings import CascadeSettings, ModelSettings, PythonSettings, RemoteSettings
from avdialog.protocols.base import TAIL, CostEstimate
from avdialog.protocols.duplex.protocol import placeholder_record
from avdialog.reports.result import tokens_text
from avdialog.reports.trials import to_assess
from avdialog.runs.folder import Run
from avdialog.runs.journal import Job, JournalRecord
from avdialog.scoring.cues import CUED_EVENTS

_LIVE_NOTE = (
    "A request is one session, which lasts as long as its instance. The guess is a response for "
    "each slot, turn or tick, billed for all the media before it. Reruns cost as much again."
)
_AGENT_NOTE = (
    "The guess is a request to [answer] for each slot or turn, without the other stages. Reruns "
    "cost as much again."
)
_UNLOADED_NOTE = (
    "The model was not loaded, so its ticks are counted. A duplex object has one session each."
)
#: Of a short sentence, and of its speech.
_TEXT_TOKENS, _SPEECH_TOKENS = 20, 100
#: The further sentences of an answer of half a minute.
_LONG_ANSWER = 6

_SAMPLES = 3
_TYPICAL_REPLY = "word " * 25
_FEWEST_OUTPUT_TOKENS = 20
_CAPTIONER, _CAPTION_TOKENS = "captioner", 200
#: Speech takes about 25 tokens a second, in which about 15 characters are said.
_SPOKEN_TOKENS_A_CHARACTER = 25 / 15


class DryRun(dict[str, Any]):
    """The object that `--dry-run --json` prints. `str()` gives its text."""

    def __str__(self) -> str:
        lines = []
        if first := self["first_request"]:
            where = f" to {first['endpoint']}" if first["endpoint"] else ""
            lines += [f"First request, {first['key']}{where}:"]
            lines += [json.dumps(first["body"], indent=2, ensure_ascii=False), ""]
        for name, each in self["estimate"].items():
            line = f"For {name}: {each['requests']:,} requests"
            if each["input_tokens"] is not None:
                line += f", about {tokens_text(each)}"
                line += (
                    ", with no prices"
                    if each["cost"] is None
                    else f", costing about {each['cost']:,.4f}"
                )
            lines.append(f"{line}.")
        return escape_unprintable("\n".join([*lines, *(f"- {note}" for note in self["notes"])]))


def estimate_run(plan: RunPlan, run: Run) -> DryRun:
    """Estimate the requests, tokens and cost of what a run still lacks."""
    by_task: dict[tuple[str, str], list[Job]] = {}
    for job in plan.jobs.unfinished(run.replies):
        # An arm's requests are unlike the trials', and so are sampled apart.
        arm = "" if job.variant in plan.jobs.variants else job.variant
        by_task.setdefault((job.item.task, arm), []).append(job)
    settings = plan.model.answering
    # A local model is not loaded, so its tokens are unknown.
    model = open_model(settings) if isinstance(settings, RemoteSettings) else None
    remote = model if isinstance(model, RemoteModel) else None
    done = "Nothing was sent or written."
    if fetched := plan.fetched:
        done = (
            f"No model was asked and no run was written. The data is kept for the run: {fetched}."
        )
    result = DryRun(first_request=None, estimate={}, notes=[done])
    totals: defaultdict[str, Counter[str]] = defaultdict(Counter)
    see = plan.model.see if isinstance(plan.model, CascadeSettings) else None
    parties = {**plan.cost_limit.parties, **({_CAPTIONER: see.captioner} if see else {})}
    judges = [each for each in plan.assessors if isinstance(each, Judge)]

    def judging(judge: Judge, job: Job, reply: JournalRecord) -> Counter[str]:
        return judge.workload(Response(job.item, reply, run.audio, plan.dataset.files))

    for judge in judges:
        verdicts = register_assessor(run, judge)
        for job in to_assess(plan.benchmark, run, judge.role, items=plan.jobs.items):
            if not verdicts.done(job.item.key, job.variant):
                reply = run.replies.results(job.variant)[job.item.key]
                totals[judge.role].update(judging(judge, job, reply))
    for (task, arm), jobs in by_task.items():
        samples = list(_samples(plan, remote, jobs, result))
        # A run does not keep a captioner's tokens apart from the answerer's.
        measured = {} if see else _measured(plan, run, task, arm)
        for job, estimate, tokens in samples:
            work = {"model": tokens, **estimate.others}
            if see:
                work[_CAPTIONER] = _captioning(plan, estimate, see.captioner)
            for judge in judges:
                if plan.benchmark.needs_verdict(judge.role, job.item, estimate.final):
                    work[judge.role] = judging(judge, job, estimate.final)
            for party, guessed in work.items():
                counts = {"requests": guessed["requests"], **measured.get(party, guessed)}
                weight = len(jobs) / len(samples)
                totals[party].update({name: weight * count for name, count in counts.items()})
    for party, each in parties.items():
        result["estimate"][party] = _priced(totals[party], each.answering)
    if remote:
        result["notes"].append(
            "Tokens are the means of a task's stored replies or, without any, a guess that may be "
            "out by a factor of three and allows for no thinking. A run with --limit 3 gives means."
        )
    return result


def _samples(
    plan: RunPlan, model: RemoteModel | None, jobs: Sequence[Job], result: DryRun
) -> Iterator[tuple[Job, CostEstimate, Counter[str]]]:
    """Yield a few evenly spaced jobs, each with an estimate of what the model would use."""
    step = max(1, len(jobs) // _SAMPLES)
    found = 0
    for job in jobs[::step]:
        if streamed := _stream_sample(plan, job, result["notes"]):
            yield job, *streamed
            continue
        try:
            estimate = plan.benchmark.get_task(job.item.task).protocol.estimate(
                job, _with_guess(plan.request(job))
            )
            requests = [request for request, _ in estimate.exchanges]
            bodies = [_body(plan, model, each) if model else None for each in requests]
        except ItemError as error:
            result["notes"].append(f"{job} would fail: {error}")
            continue
        if requests and not result["first_request"]:
            result["first_request"] = {
                "key": job.item.key,
                "endpoint": model and model.endpoint,
                "body": bodies[0].outline() if bodies[0] else _outline(requests[0]),
            }
        for note in (note for body in bodies if body for note in body.notes):
            if (line := f"In a sampled request, {note}.") not in result["notes"]:
                result["notes"].append(line)
        tokens = Counter(requests=len(bodies))
        for body, (request, text) in zip(bodies, estimate.exchanges, strict=True):
            spoken = bool(model and model.capabilities.speaks and request.speak)
            guessed = _estimated(body, text, plan.model.answering, spoken)
            tokens.update({name: round(count) for name, count in guessed.items()})
        yield job, estimate, tokens
        found += 1
        if found == _SAMPLES:
            return


def _with_guess(request: Request) -> Request:
    """Give a question without guesses a reply of typical length, so that its judges are counted."""
    if request.guess and request.guess():
        return request
    return replace(request, guess=lambda: _TYPICAL_REPLY)


def _stream_sample(
    plan: RunPlan, job: Job, notes: list[str]
) -> tuple[CostEstimate, Counter[str]] | None:
    """Estimate what a session would use, or None if the job is made of ordinary requests."""
    settings, inputs, task = plan.model, job.item.inputs, plan.benchmark.get_task(job.item.task)
    if task.protocol_name != "stream":
        return None
    if isinstance(settings, PythonSettings) and _UNLOADED_NOTE not in notes:
        notes.append(_UNLOADED_NOTE)
    estimate = CostEstimate((), placeholder_record(job))
    capabilities = settings.capabilities.after_drop(plan.config.drop)
    if not capabilities.reads_media:
        return estimate, Counter(requests=1)
    end = inputs["duration"] + TAIL
    times = [each["start"] for each in estimate.final.output["utterances"]] or [end]
    sees = bool(inputs.get("video")) and "video" in capabilities.takes
    # An answer that waits to be interrupted is a long one, and is paid for whole.
    long_answers = _LONG_ANSWER * len(inputs.get(CUED_EVENTS, ()))
    if isinstance(settings, CascadeSettings) and settings.listen:
        if _AGENT_NOTE not in notes:
            notes.append(_AGENT_NOTE)
        turns, images = len(times), len(times) * settings.listen.frames * sees
        written = (turns + long_answers) * _TEXT_TOKENS
        # Each request holds the conversation so far, which is half of it on average.
        read = turns * (len(task.prompt(job.item)) / 4 + (turns * _TEXT_TOKENS + written) / 2)
        read += MediaBlob(b"", images=0 if settings.see else images).estimated_tokens
        return estimate, Counter(requests=turns, input_tokens=round(read), output_tokens=written)
    if not isinstance(settings, LiveSettings):
        return None
    if _LIVE_NOTE not in notes:
        notes.append(_LIVE_NOTE)
    if settings.tick:
        times = [settings.tick * number for number in range(1, int(end / settings.tick) + 1)]
    sound = MediaBlob(b"", audio_seconds=sum(times)).estimated_tokens
    frames = MediaBlob(b"", images=round(sees * sum(times) * settings.fps)).estimated_tokens
    words = len(times) * len(settings.instructions + task.prompt(job.item)) / 4
    speech = (len(times) + long_answers) * _SPEECH_TOKENS * capabilities.speaks
    return estimate, Counter(
        requests=1,
        input_tokens=round(sound + frames + words),
        audio_input_tokens=round(sound),
        output_tokens=(len(times) + long_answers) * _TEXT_TOKENS + speech,
        audio_output_tokens=speech,
    )


def _body(plan: RunPlan, model: RemoteModel, request: Request) -> RequestBody:
    takes = model.capabilities.after_drop(plan.config.drop).takes
    if isinstance(plan.model, CascadeSettings) and plan.model.hear:
        takes -= {"audio"}  # it sends a transcript in its place
    if isinstance(plan.model, CascadeSettings) and plan.model.see:
        takes -= PICTURES
    return model.body(replace(request, messages=filter_media(request.messages, takes)[0]))


def _captioning(plan: RunPlan, estimate: CostEstimate, captioner: ModelSettings) -> Counter[str]:
    """Estimate what a cascade's captioner would use."""
    parts = (p for request, _ in estimate.exchanges for m in request.messages for p in m.parts)
    kinds = plan.model.capabilities.after_drop(plan.config.drop).takes & PICTURES
    pictures = [part for part in parts if not isinstance(part, str) and part.kind in kinds]
    model = open_model(captioner) if isinstance(captioner, RemoteSettings) else None
    work = Counter(requests=len(pictures), output_tokens=_CAPTION_TOKENS * len(pictures))
    if isinstance(model, RemoteModel):
        asked = (Request((Message("user", (replace(each, sound=False),)),)) for each in pictures)
        work["input_tokens"] = round(sum(model.body(each).estimated_tokens for each in asked))
    return work


def _outline(request: Request) -> list[dict[str, Any]]:
    return [
        {
            "role": message.role,
            "content": [p if isinstance(p, str) else {p.kind: p.file.name} for p in message.parts],
        }
        for message in request.messages
    ]


def _measured(plan: RunPlan, run: Run, task: str, arm: str) -> dict[str, dict[str, float]]:
    """Return, by party, the mean tokens of the task's finished items."""
    sums: defaultdict[str, Counter[str]] = defaultdict(Counter)
    counted: Counter[str] = Counter()
    for item in plan.dataset.tasks[task]:
        if (final := run.replies.get(item.key, arm)) and not final.failed:
            steps = run.replies.steps_usage(item.key, arm)
            used = {party or "model": Counter(counts) for party, counts in steps.items()}
            used.setdefault("model", Counter()).update(final.usage)
            for party in (party for party in used if "input_tokens" in used[party]):
                sums[party].update(used[party])
                counted[party] += 1
    return {
        party: {name: count / counted[party] for name, count in total.items() if name != "cost"}
        for party, total in sums.items()
    }


def _estimated(
    body: RequestBody | None, guess: str, settings: ModelSettings, spoken: bool
) -> dict[str, float]:
    speech = _SPOKEN_TOKENS_A_CHARACTER * len(guess) if spoken else 0
    output = max(_FEWEST_OUTPUT_TOKENS, len(guess) / 2)
    audio = (
        sum(
            MediaBlob(b"", audio_seconds=blob.audio_seconds).estimated_tokens for blob in body.blobs
        )
        if body
        else 0
    )
    return {
        "input_tokens": body.estimated_tokens if body else 0,
        "audio_input_tokens": audio,
        "output_tokens": min(output, getattr(settings, "max_tokens", None) or output) + speech,
        "audio_output_tokens": speech,
    }


def _priced(totals: Counter[str], settings: ModelSettings) -> dict[str, Any]:
    remote = settings if isinstance(settings, RemoteSettings) else None
    return {
        "requests": round(totals["requests"]),
        **{n: round(totals[n]) if remote else None for n in ("input_tokens", "output_tokens")},
        "cost": remote.prices.cost(totals) if remote and remote.prices else None,
    }
