"""A turn model in front of the response cache."""

import asyncio
import json
from base64 import b64decode, b64encode
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from hashlib import sha256
from typing import Any

from avdialog.base.threads import cores
from avdialog.models.duplex import DuplexModel
from avdialog.models.settings import Settings
from avdialog.models.turn import Attachment, Message, Reply, Request, TurnModel
from avdialog.runs.cache import ResponseCache
from avdialog.version import __version__

# Few threads, since the work is short and they would mostly wait for one another.
_FINDER = ThreadPoolExecutor(max(1, cores() // 2), thread_name_prefix="cache")


class CachedModel(TurnModel):
    """The key is all that decides a reply: settings, weights, endpoint, trial, words, media,
    and the speech or schema that is asked for.

    Only replies that `keep` accepts are stored.
    """

    def __init__(
        self,
        model: TurnModel,
        settings: Settings,
        keep: Callable[[Reply], bool] = lambda reply: True,
    ) -> None:
        self.uncached = model
        self._keep = keep
        self._cache = ResponseCache()
        self.takes, self.reads_media = model.takes, model.reads_media
        self.speaks = model.speaks
        # The version stands for how media is decoded and put on the wire.
        about = [__version__, settings.identity(), model.facts(), model.endpoint, model.code]
        self._about = json.dumps(about, sort_keys=True)

    def duplex(self) -> DuplexModel | None:
        """A stream is never cached."""
        return self.uncached.duplex()

    async def reply(self, request: Request) -> Reply:
        request, key, stored = await asyncio.wrap_future(_FINDER.submit(self._find, request))
        if stored is not None:
            return stored
        reply = await self.uncached.reply(request)
        if self._keep(reply):
            speech = reply.speech and b64encode(reply.speech).decode()
            self._cache.put(key, {**vars(reply), "speech": speech})
        return reply

    def _find(self, request: Request) -> tuple[Request, str, Reply | None]:
        """Also returns the request with its small files read, so that they are read only once."""
        read = tuple(Message(m.role, tuple(map(_in_memory, m.parts))) for m in request.messages)
        messages = [[each.role, *map(_content, each.parts)] for each in read]
        deciding: list[object] = [self._about, request.variant, messages]
        if request.speak:
            deciding.append({"speak": request.lang})
        if request.schema is not None:
            deciding.append({"schema": dict(request.schema)})
        key = sha256(json.dumps(deciding).encode()).hexdigest()
        return replace(request, messages=read), key, _stored(self._cache.get(key))


def _stored(entry: dict[str, Any] | None) -> Reply | None:
    """None for a damaged entry too, which is then asked again."""
    if entry is None:
        return None
    try:
        speech = b64decode(entry["speech"], validate=True) if entry.get("speech") else None
        changed = {"notes": tuple(entry["notes"]), "usage": {"cached": 1}, "speech": speech}
        return Reply(**{**entry, **changed})
    except (KeyError, TypeError, ValueError):
        return None


def _in_memory(part: str | Attachment) -> str | Attachment:
    if isinstance(part, str) or isinstance(part.file.source, bytes):
        return part
    return replace(part, file=part.file.in_memory())


def _content(part: str | Attachment) -> object:
    return part if isinstance(part, str) else [part.kind, part.sound, part.file.content_hash()]
