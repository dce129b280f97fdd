"""One request and one reply for each item."""

import asyncio
from collections.abc import Callable
from dataclasses import replace

from avdialog.data.items import Item
from avdialog.models.fitting import fit
from avdialog.models.turn import Reply, Request, TurnModel, Work
from avdialog.runs.journal import FINAL, Journal, Line

_OPTIONAL = ("thinking", "cut_off", "notes")


async def single_turn(
    item: Item, make_request: Callable[[Item], Request], model: TurnModel, journal: Journal
) -> Line:
    """Ask the model, and return the item's final line. A cascade's stages are journalled."""

    async def stage(name: str, work: Work) -> Reply:
        stored = journal.get(item.key, step=name)
        if stored and not stored.failed:
            return Reply(stored.output["text"])
        reply = await work()
        journal.add([_line(item.key, name, reply)])
        return reply

    request = replace(make_request(item), stage=stage)
    notes: list[str] = []
    if model.reads_media:
        messages, notes = await asyncio.to_thread(fit, request.messages, model.takes)
        request = replace(request, messages=messages)
    reply = await model.reply(request)
    return _line(item.key, FINAL, replace(reply, notes=(*notes, *reply.notes)))


def _line(key: str, step: str, reply: Reply) -> Line:
    extras = {name: getattr(reply, name) for name in _OPTIONAL if getattr(reply, name)}
    return Line(
        key,
        step=step,
        status="refused" if reply.refused else "ok",
        output={"text": reply.text, **extras},
        usage=dict(reply.usage),
    )
