"""A turn model in front of the response cache."""

import asyncio
import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from hashlib import sha256

from avdialog.base.threads import cores
from avdialog.models.settings import Settings
from avdialog.models.turn import Attachment, Message, Reply, Request, TurnModel
from avdialog.runs.cache import ResponseCache
from avdialog.version import __version__

# Few threads, since the work is short and they would mostly wait for one another.
_FINDER = ThreadPoolExecutor(max(1, cores() // 2), thread_name_prefix="cache")


class CachedModel(TurnModel):
    """The key is all that decides a reply: settings, weights, endpoint, trial, words and media.

    Only replies that `keep` accepts are stored.
    """

    def __init__(
        self,
        model: TurnModel,
        settings: Settings,
        keep: Callable[[Reply], bool] = lambda reply: True,
    ) -> None:
        self._model = model
        self._keep = keep
        self._cache = ResponseCache()
        self.takes, self.reads_media = model.takes, model.reads_media
        # The version stands for how media is decoded and put on the wire.
        about = [__version__, settings.identity(), model.facts(), model.endpoint, model.code]
        self._about = json.dumps(about, sort_keys=True)

    async def reply(self, request: Request) -> Reply:
        request, key, stored = await asyncio.wrap_future(_FINDER.submit(self._find, request))
        if stored is not None:
            return stored
        reply = await self._model.reply(request)
        if self._keep(reply):
            self._cache.put(key, vars(reply))
        return reply

    def _find(self, request: Request) -> tuple[Request, str, Reply | None]:
        """Also returns the request with its small files read, so that they are read only once."""
        read = tuple(Message(m.role, tuple(map(_in_memory, m.parts))) for m in request.messages)
        messages = [[each.role, *map(_content, each.parts)] for each in read]
        key = sha256(json.dumps([self._about, request.variant, messages]).encode()).hexdigest()
        if (stored := self._cache.get(key)) is None:
            return replace(request, messages=read), key, None
        changed = {"notes": tuple(stored["notes"]), "usage": {"cached": 1}}
        return request, key, Reply(**{**stored, **changed})


def _in_memory(part: str | Attachment) -> str | Attachment:
    return part if isinstance(part, str) else replace(part, file=part.file.in_memory())


def _content(part: str | Attachment) -> object:
    return part if isinstance(part, str) else [part.kind, part.sound, part.file.content_hash()]
