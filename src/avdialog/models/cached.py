"""A turn model in front of the response cache."""

import asyncio
import json
from collections.abc import Callable
from dataclasses import asdict
from hashlib import sha256

from avdialog.models.settings import Settings
from avdialog.models.turn import Attachment, Reply, Request, TurnModel
from avdialog.runs.cache import ResponseCache
from avdialog.version import __version__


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
        self._about = [__version__, settings.identity(), model.facts(), model.endpoint, model.code]

    async def reply(self, request: Request) -> Reply:
        key, stored = await asyncio.to_thread(self._find, request)
        if stored is not None:
            return stored
        reply = await self._model.reply(request)
        if self._keep(reply):
            self._cache.put(key, asdict(reply))
        return reply

    def _find(self, request: Request) -> tuple[str, Reply | None]:
        messages = [[each.role, *map(_content, each.parts)] for each in request.messages]
        whole = json.dumps([self._about, request.variant, messages], sort_keys=True)
        key = sha256(whole.encode()).hexdigest()
        stored = self._cache.get(key)
        if stored is None:
            return key, None
        return key, Reply(**{**stored, "notes": tuple(stored["notes"]), "usage": {"cached": 1}})


def _content(part: str | Attachment) -> object:
    return part if isinstance(part, str) else [part.kind, part.sound, part.file.content_hash()]
