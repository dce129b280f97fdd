"""One request and one reply for each item."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from avdialog.models.fitting import fit, opens_files
from avdialog.models.turn import Reply, Request, Work, texts_of
from avdialog.protocols import Protocol, Rehearsal, Sitting
from avdialog.runs.jobs import Job
from avdialog.runs.journal import Line
from avdialog.runs.own_answers import own_line, removals
from avdialog.runs.steps import Steps

_OPTIONAL_FIELDS = ("thinking", "cut_off", "notes", "raw", "answered_by", "captioned_by")


class SingleTurn(Protocol):
    """The protocol that sends one request for each item, and records the reply."""

    async def play(self, job: Job, sitting: Sitting) -> Line:
        request = sitting.request(job)
        return own_line(await ask(job, request, sitting), texts_of(request.messages))

    def rehearse(self, job: Job, request: Request) -> Rehearsal:
        text = request.guess() if request.guess else ""
        return Rehearsal([(request, text)], Line(job.item.key, output={"text": text}))


async def ask(
    job: Job,
    request: Request,
    sitting: Sitting,
    name: str = "reply",
    stage_name: Callable[[str], str] = str,
    *,
    timed: bool = False,
) -> Line:
    """Send a request and return the reply's record, with any speech saved under `name`.

    A cascade's stages are journalled. With `timed`, the record's `waited` gives the seconds of the
    call that were not the model's.
    """
    model, steps = sitting.model, Steps(sitting.journal, job)

    async def stage(step: str, work: Work) -> Reply:
        if stored := steps.stored(stage_name(step)):
            return _to_reply(stored)
        reply = await work()
        steps.keep(stage_name(step), _to_record(job, reply))
        return reply

    messages = request.messages
    notes: list[str] = []
    if model.reads_media and opens_files(messages):
        messages, notes = await asyncio.to_thread(fit, messages, model.takes)
    elif model.reads_media:
        messages, notes = fit(messages, model.takes)
    reply = await model.reply(replace(request, messages=messages, stage=stage))
    reply = replace(reply, notes=(*notes, *reply.notes)) if notes else reply
    more: dict[str, Any] = {"waited": round(reply.waited, 4)} if timed else {}
    if reply.speech:
        more["audio"] = sitting.audio.save(job, name, reply.speech)
    return _to_record(job, reply, **more)


def over_replies(replies: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Merge the metadata of several replies' outputs, for an item's final record."""
    names = [name for each in replies if (name := each.get("answered_by"))]
    facts = {
        "answered_by": names and names[-1],
        "ignored": sorted({kind for each in replies for kind in each.get("ignored", ())}),
        "removed": removals(each.get("removed", ()) for each in replies),
    }
    return {name: value for name, value in facts.items() if value}


def _to_record(job: Job, reply: Reply, **more: Any) -> Line:
    extras = {name: getattr(reply, name) for name in _OPTIONAL_FIELDS if getattr(reply, name)}
    if reply.raw:
        extras["removed"] = list(reply.removed)
    if reply.ignored:
        extras["ignored"] = list(reply.ignored)
    return Line(
        job.item.key,
        job.variant,
        status="refused" if reply.refused else "ok",
        output={"text": reply.text, **extras, **more},
        usage=dict(reply.usage),
    )


def _to_reply(stage: Line) -> Reply:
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
