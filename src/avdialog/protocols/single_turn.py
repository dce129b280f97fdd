"""Single-turn protocols: one request for each item, and one reply in text or in speech."""

import asyncio
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from avdialog.data.items import Item
from avdialog.judging.speech import Transcriber
from avdialog.models.base import Reply, Request, StageCall, texts_of
from avdialog.models.inputs import filter_media, opens_files
from avdialog.protocols.base import CostEstimate, Protocol, RunContext, SpeechSettings
from avdialog.runs.journal import PERCEIVED, Job, JobSteps, JournalRecord
from avdialog.runs.replies import clean_record, merge_removals
from avdialog.runs.requests import check_stop

_OPTIONAL_FIELDS = ("thinking", "cut_off", "notes", "raw", "answered_by", "captioned_by")

#: A reply of typical length, for cost estimates.
_TYPICAL_REPLY = "word " * 25


class SingleTurn(Protocol):
    """The protocol that sends one request for each item, and records the reply."""

    async def run_job(self, job: Job, context: RunContext) -> JournalRecord:
        request = context.request(job)
        return clean_record(await request_reply(job, request, context), texts_of(request.messages))

    def estimate(self, job: Job, request: Request) -> CostEstimate:
        text = request.guess() if request.guess else ""
        return CostEstimate([(request, text)], JournalRecord(job.item.key, output={"text": text}))


async def request_reply(
    job: Job,
    request: Request,
    context: RunContext,
    name: str = "reply",
    stage_name: Callable[[str], str] = str,
    *,
    timed: bool = False,
) -> JournalRecord:
    """Send a request and return the reply's record, with any speech saved under `name`.

    A cascade's stages are journalled. With `timed`, the record's `waited` gives the seconds of the
    call that were not the model's.
    """
    check_stop()
    capabilities, steps = context.capabilities, JobSteps(context.journal, job)

    async def stage(step: str, work: StageCall) -> Reply:
        if stored := steps.stored(stage_name(step)):
            return _to_reply(stored)
        reply = await work()
        steps.keep(stage_name(step), _to_record(job, reply))
        return reply

    messages = request.messages
    notes: list[str] = []
    if capabilities.reads_media and opens_files(messages):
        messages, notes = await asyncio.to_thread(filter_media, messages, capabilities.takes)
    elif capabilities.reads_media:
        messages, notes = filter_media(messages, capabilities.takes)
    reply = await context.model.reply(replace(request, messages=messages, stage=stage))
    reply = replace(reply, notes=(*notes, *reply.notes)) if notes else reply
    more: dict[str, Any] = {"waited": round(reply.waited, 4)} if timed else {}
    if reply.perceived and reply.usage.get("cached"):  # so that no stage was journalled
        more[PERCEIVED] = dict(reply.perceived)
    if reply.speech:
        more["audio"] = context.audio.save(job, name, reply.speech)
    return _to_record(job, reply, **more)


def merge_reply_metadata(replies: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Merge the metadata of several replies' outputs, for an item's final record."""
    names = [name for reply in replies if (name := reply.get("answered_by"))]
    facts = {
        "answered_by": names and names[-1],
        "ignored": sorted({kind for reply in replies for kind in reply.get("ignored", ())}),
        "removed": merge_removals(reply.get("removed", ()) for reply in replies),
    }
    return {name: value for name, value in facts.items() if value}


def _to_record(job: Job, reply: Reply, **more: Any) -> JournalRecord:
    extras = {name: getattr(reply, name) for name in _OPTIONAL_FIELDS if getattr(reply, name)}
    if reply.raw:
        extras["removed"] = list(reply.removed)
    if reply.ignored:
        extras["ignored"] = list(reply.ignored)
    return JournalRecord(
        job.item.key,
        job.variant,
        status="refused" if reply.refused else "ok",
        output={"text": reply.text, **extras, **more},
        usage=dict(reply.usage),
    )


def _to_reply(stage: JournalRecord) -> Reply:
    output = stage.output
    return Reply(
        output["text"],
        refused=stage.status == "refused",
        cut_off=output.get("cut_off", False),
        thinking=output.get("thinking", ""),
        notes=tuple(output.get("notes", ())),
        answered_by=output.get("answered_by", ""),
        ignored=tuple(output.get("ignored", ())),
        raw=output.get("raw", ""),
        removed=tuple(output.get("removed", ())),
    )


def speech_alone_note(recogniser: str) -> str:
    return f"the reply was speech alone, and {recogniser} wrote its text"


class SpokenTurn(Protocol):
    """The protocol that sends one request, and asks for the reply in speech as well as text.

    The output has `text`, perhaps `audio`, and `spoken`, which says that the model speaks.
    """

    def __init__(self, settings: SpeechSettings) -> None:
        self._transcriber = Transcriber(settings.recogniser)

    def conditions(self, items: Mapping[str, Sequence[Item]]) -> dict[str, str]:
        return {"recogniser": self._transcriber.label}

    async def open(self, tasks: Collection[str], concurrency: int | None) -> None:
        self._transcriber.concurrency = concurrency

    async def run_job(self, job: Job, context: RunContext) -> JournalRecord:
        steps, lang = JobSteps(context.journal, job), job.item.inputs["lang"]
        request = replace(context.request(job), speak=True, lang=lang)
        reply = steps.stored("reply") or steps.keep(
            "reply", await request_reply(job, request, context)
        )
        reply = clean_record(reply, texts_of(request.messages))
        audio = reply.output.get("audio")
        output = {**reply.output, "spoken": context.capabilities.speaks or bool(audio)}
        if audio and not output["text"].strip():
            transcribe = partial(
                self._transcriber.transcribe, job.item.key, context.audio.file(audio), lang
            )
            transcript = (await steps.do("transcript", transcribe)).output
            note = speech_alone_note(transcript["by"])
            output |= {"text": transcript["text"], "notes": [*output.get("notes", ()), note]}
        return JournalRecord(job.item.key, status=reply.status, output=output)

    def estimate(self, job: Job, request: Request) -> CostEstimate:
        output = {"text": _TYPICAL_REPLY, "audio": "audio/not/yet.wav", "spoken": True}
        exchange = replace(request, speak=True), _TYPICAL_REPLY
        return CostEstimate([exchange], JournalRecord(job.item.key, output=output))

    async def close(self) -> None:
        await self._transcriber.close()
