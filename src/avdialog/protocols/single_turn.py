"""One request and one reply for each item."""

import asyncio
from collections.abc import Callable
from dataclasses import replace

from avdialog.models.fitting import fit, opens_files
from avdialog.models.turn import Reply, Request, TurnModel, Work
from avdialog.runs.jobs import Job
from avdialog.runs.journal import FINAL, Journal, Line

_OPTIONAL = ("thinking", "cut_off", "notes")


async def single_turn(
    job: Job, make_request: Callable[[Job], Request], model: TurnModel, journal: Journal
) -> Line:
    """Ask the model, and return the job's final line. A cascade's stages are journalled."""

    async def stage(name: str, work: Work) -> Reply:
        stored = journal.get(job.item.key, job.variant, name)
        if stored and not stored.failed:
            return Reply(stored.output["text"])
        reply = await work()
        journal.add([_line(job, name, reply)])
        return reply

    request = make_request(job)
    messages = request.messages
    notes: list[str] = []
    if model.reads_media and opens_files(messages):
        messages, notes = await asyncio.to_thread(fit, messages, model.takes)
    elif model.reads_media:
        messages, notes = fit(messages, model.takes)
    reply = await model.reply(replace(request, messages=messages, stage=stage))
    return _line(job, FINAL, replace(reply, notes=(*notes, *reply.notes)) if notes else reply)


def _line(job: Job, step: str, reply: Reply) -> Line:
    extras = {name: getattr(reply, name) for name in _OPTIONAL if getattr(reply, name)}
    return Line(
        job.item.key,
        job.variant,
        step=step,
        status="refused" if reply.refused else "ok",
        output={"text": reply.text, **extras},
        usage=dict(reply.usage),
    )
