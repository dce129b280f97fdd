"""A cascade that lets a model without ears hear, through a speech recogniser."""

import asyncio
import json
from collections.abc import Hashable
from dataclasses import replace
from functools import partial
from typing import Any

from avdialog.media.audio import load_sound
from avdialog.media.video import load_soundtrack
from avdialog.models.turn import Attachment, Reply, Request, TurnModel
from avdialog.models.whisper import Recogniser

_TRANSCRIPTS_KEPT = 256


class HearingCascade(TurnModel):
    """Replaces each sound by its transcript, which is journalled as a stage of its own."""

    def __init__(self, answerer: TurnModel, recogniser: Recogniser) -> None:
        self._answerer = answerer
        self._recogniser = recogniser
        self.takes = answerer.takes | {"audio"}
        self.concurrency = answerer.concurrency
        self.endpoint, self.code = answerer.endpoint, answerer.code
        #: Transcripts by file, since a video often has several questions.
        self._heard: dict[Hashable, asyncio.Task[str]] = {}
        self._listening = asyncio.Semaphore(2)

    @property
    def window(self) -> int:
        self._answerer.concurrency = self.concurrency
        return self._answerer.window

    async def check(self) -> None:
        await self._answerer.check()

    async def reply(self, request: Request) -> Reply:
        messages = []
        stages = 0
        for message in request.messages:
            parts: list[str | Attachment] = []
            recordings = 0
            for part in message.parts:
                if isinstance(part, str) or part.kind == "image" or not part.sound:
                    parts.append(part)
                    continue
                heard = await request.stage(f"hear-{stages}", partial(self._hear, part))
                stages += 1
                if part.kind == "video":
                    parts += [replace(part, sound=False), _quoted("The soundtrack", heard.text)]
                else:
                    parts.append(_quoted(f"Audio clip {recordings}", heard.text))
                    recordings += 1
            messages.append(replace(message, parts=tuple(parts)))
        return await self._answerer.reply(replace(request, messages=tuple(messages)))

    def facts(self) -> dict[str, Any]:
        return {"hear": self._recogniser.facts(), "answer": self._answerer.facts()}

    async def close(self) -> None:
        await self._recogniser.close()
        await self._answerer.close()

    async def _hear(self, part: Attachment) -> Reply:
        key = part.kind, await asyncio.to_thread(part.file.identity)
        if key not in self._heard:
            self._heard[key] = asyncio.create_task(self._transcribe(part))
        task = self._heard[key]
        if len(self._heard) > _TRANSCRIPTS_KEPT:
            del self._heard[next(iter(self._heard))]
        return Reply(await task)

    async def _transcribe(self, part: Attachment) -> str:
        # Few at a time, so that waiting items do not each hold their decoded sound.
        async with self._listening:
            load = load_soundtrack if part.kind == "video" else load_sound
            sound = await asyncio.to_thread(load, part.file)
            return "" if sound is None else await self._recogniser.transcribe(sound)


def _quoted(what: str, transcript: str) -> str:
    if not transcript.strip():
        return f"\n{what} holds no speech.\n"
    words = json.dumps(transcript.strip(), ensure_ascii=False)
    return f"\n{what}, as a speech recogniser heard it: {words}\n"
