"""LLM requests of stages 4 and 5, journalled by their content so that each is paid for once."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import replace
from itertools import product
from typing import Any
from weakref import WeakValueDictionary

from avdialog.base.errors import ItemError
from avdialog.base.writing import digest
from avdialog.data.items import Item
from avdialog.judging.judge import Judge, Read
from avdialog.media.files import MediaFile
from avdialog.models.turn import Attachment, Message
from avdialog.runs.answerers import signed
from avdialog.runs.answers import ABOUT, PARTY, AnswerJournal
from avdialog.runs.budget import Budget
from avdialog.runs.jobs import Job
from avdialog.runs.journal import Journal, Line

#: The kinds of request. A request's kind is the variant of its journal record.
KINDS = ("filter", "audio", "audio_video", "rate", "screen", "leak", "tags", "persona")


class OutOfMoneyError(Exception):
    """`--max-cost` allows no further request."""


class Till:
    """The cost limit, applied to each request and not each job, whose cost varies.

    A kept turn costs twice as much as a dropped one.
    """

    def __init__(self, budget: Budget | None, journals: Mapping[str, Journal]) -> None:
        self._budget, self._active, self._ended = budget, 0, asyncio.Event()
        if budget is not None:
            for journal, kind in product(journals.values(), KINDS):
                for line in journal.results(kind).values():
                    budget.learn(_job(kind), line.usage)

    @asynccontextmanager
    async def paying(self, kind: str) -> AsyncIterator[list[Line]]:
        """Wait until the budget admits a request, then yield a list to append its record to."""
        lines: list[Line] = []
        if self._budget is None:
            yield lines
            return
        job = _job(kind)
        while not self._budget.admits(job):
            if not self._active:
                raise OutOfMoneyError(self._budget.reason)
            self._ended.clear()
            await self._ended.wait()
        self._budget.started(job)
        self._active += 1
        try:
            yield lines
        finally:
            ok = bool(lines) and not lines[0].failed
            self._budget.ended(job, lines[0].usage if lines else {}, 0, ok=ok)
            self._active -= 1
            self._ended.set()


class Asker:
    """A client for the model or the judge that reuses the answers stored in its journal."""

    def __init__(self, judge: Judge, journal: AnswerJournal, till: Till) -> None:
        self._party = judge.label()
        self._judge, self._journal, self._budget_gate = judge, journal, till
        self._identity = judge.identity()
        #: Two turns of a video may need the same answer at the same time.
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    @property
    def label(self) -> str:
        """The client's label, naming the model that actually answered if that differs."""
        return self._party + signed(self._journal.answers(self._party))

    async def ask(
        self,
        kind: str,
        video: str,
        messages: tuple[Message, ...],
        read: Read,
        schema: Mapping[str, Any],
    ) -> Mapping[str, Any]:
        """Return the parsed answer, from the journal if it is there.

        An attachment's name must identify its content, so that a stored answer is found without
        cutting the clip.
        """
        content = [[m.role, *map(_part_identity, m.parts)] for m in messages]
        key = f"{video}-{digest([self._identity, content, schema])}"
        async with self._locks.setdefault(key, asyncio.Lock()):
            line = self._journal.get(key, kind)
            if line is None or line.failed:
                if any(isinstance(p, Attachment) for m in messages for p in m.parts):
                    messages = await asyncio.to_thread(_load_attachments, messages)
                async with self._budget_gate.paying(kind) as records:
                    line = await self._judge.verdict(key, messages, read, schema=schema)
                    output = {**line.output, PARTY: self._party}
                    records.append(replace(line, variant=kind, output=output))
                    self._journal.add(records)
        if line.failed:
            raise ItemError(f"{kind}: {line.output['error']}")
        return {name: value for name, value in line.output.items() if name not in ABOUT}


def _job(kind: str) -> Job:
    return Job(Item("", kind, "", {}, {}))


def _part_identity(part: str | Attachment) -> Any:
    return part if isinstance(part, str) else [part.kind, part.file.name, part.sound]


def _load_attachments(messages: tuple[Message, ...]) -> tuple[Message, ...]:
    def read(part: str | Attachment) -> str | Attachment:
        if isinstance(part, str):
            return part
        return replace(part, file=MediaFile(part.file.name, part.file.read()))

    return tuple(Message(each.role, tuple(map(read, each.parts))) for each in messages)
