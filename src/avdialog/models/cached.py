"""A turn model in front of the response cache."""

import asyncio
import json
from base64 import b64decode, b64encode
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from hashlib import sha256
from typing import Any
from weakref import WeakValueDictionary

from avdialog.base.threads import cores
from avdialog.base.writing import digest
from avdialog.models.duplex import DuplexModel
from avdialog.models.misheard import was_misheard
from avdialog.models.notes import IGNORED
from avdialog.models.settings import CascadeSettings, Settings
from avdialog.models.turn import Attachment, Message, Reply, Request, TurnModel
from avdialog.runs.answerers import is_redirect, may_be_one_model, plain_name
from avdialog.runs.cache import ResponseCache
from avdialog.runs.hashes import file_hash

#: It stands for how media is decoded and put on the wire. Raising it makes every user pay again,
#: so it does not follow the releases.
KEY_VERSION = "0.1.0"
_STORED = ("refused", "cut_off", "thinking", "usage", "notes", "answered_by", "captioned_by")
# Few threads, since the work is short and they would mostly wait for one another.
_FINDER = ThreadPoolExecutor(max(1, cores() // 2), thread_name_prefix="cache")


class CachedModel(TurnModel):
    """The key is all that decides a reply: settings, weights, endpoint, trial, words, media,
    and the speech or schema that is asked for.

    A name may come to mean another model. So an entry is passed over if another wrote it than the
    one that is `answering` in this run or, failing that, than the last that the server named.
    """

    def __init__(
        self, model: TurnModel, settings: Settings, answering: Mapping[str, str] | None = None
    ) -> None:
        self.uncached = model
        self._cache, self._names = ResponseCache(), ResponseCache("answerers")
        self.takes, self.reads_media = model.takes, model.reads_media
        self.speaks = model.speaks
        about = [KEY_VERSION, settings.identity(), model.facts(), model.endpoint, model.code]
        self._about = json.dumps(about, sort_keys=True)
        stages = settings.turn_models
        self._asked = {"captioned_by": stages[0].target, "answered_by": stages[-1].target}
        last = self._names.get(digest(self._about)) or {}
        self._last = {key: str(last[key]) for key in self._asked if key in last}
        self._expected = {**self._last, **(answering or {})}
        self._transcribed = isinstance(settings, CascadeSettings) and settings.hear is not None
        #: By key, so that of two items with the same request only one pays.
        self._asking: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def duplex(self) -> DuplexModel | None:
        """A stream is never cached."""
        return self.uncached.duplex()

    async def reply(
        self, request: Request, keep: Callable[[Reply], bool] = lambda reply: True
    ) -> Reply:
        """Only replies that `keep` accepts are stored, or taken from the cache."""
        request, key, stored = await asyncio.wrap_future(_FINDER.submit(self._find, request))
        if not (stored and self._is_expected(stored) and keep(stored)):
            async with self._asking.setdefault(key, asyncio.Lock()):
                # The same request may have been answered since it was looked up.
                entry = self._cache.get(key)
                stored = _stored(entry) if entry and not _is_first_form(entry) else None
                if not (stored and self._is_expected(stored) and keep(stored)):
                    return await self._ask(request, key, keep)
        self._expected = {**self._named(stored), **self._expected}
        return stored

    async def _ask(self, request: Request, key: str, keep: Callable[[Reply], bool]) -> Reply:
        reply = await self.uncached.reply(request)
        names = self._named(reply)
        self._expected |= names
        if not names.items() <= self._last.items():
            self._last |= names
            self._names.put(digest(self._about), self._last)
        # A server that dropped the media may be mended, and must then be asked again.
        if keep(reply) and not reply.ignored:
            self._cache.put(key, _entry(reply))
        return reply

    def _named(self, reply: Reply) -> dict[str, str]:
        return {key: plain_name(name) for key in self._asked if (name := getattr(reply, key))}

    def _is_expected(self, stored: Reply) -> bool:
        """An entry that names no model passes for any, but the one that replaced it."""
        names = self._named(stored)
        return all(
            may_be_one_model(names[key], now)
            if key in names
            else not is_redirect(self._asked[key], now)
            for key, now in self._expected.items()
            # A reply to words alone had no captioner.
            if key in names or key == "answered_by"
        )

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
        entry = self._cache.get(key)
        if entry and _is_first_form(entry) and was_misheard(read, transcribed=self._transcribed):
            entry = None
        return replace(request, messages=read), key, _stored(entry)


def _is_first_form(entry: Mapping[str, Any]) -> bool:
    """Whether avdialog 0.1.0 wrote it, which read some kinds of sound wrongly."""
    return "answered_by" not in entry


def _entry(reply: Reply) -> dict[str, Any]:
    """With the text as it was written, so that a later release may read it better."""
    speech = reply.speech and b64encode(reply.speech).decode()
    fields = {name: getattr(reply, name) for name in _STORED}
    return {"text": reply.raw or reply.text, **fields, "speech": speech}


def _stored(entry: dict[str, Any] | None) -> Reply | None:
    """None for a damaged entry too, which is then asked again."""
    if entry is None:
        return None
    try:
        speech = b64decode(entry["speech"], validate=True) if entry.get("speech") else None
        changed = {"notes": tuple(entry["notes"]), "usage": {"cached": 1}, "speech": speech}
        fields = {name: entry[name] for name in _STORED if name in entry}
        reply = Reply(entry["text"], **{**fields, **changed})
        named = isinstance(reply.answered_by, str) and isinstance(reply.captioned_by, str)
        return reply if named and IGNORED not in reply.notes else None
    except (AttributeError, KeyError, TypeError, ValueError):
        return None


def _in_memory(part: str | Attachment) -> str | Attachment:
    if isinstance(part, str) or isinstance(part.file.source, bytes):
        return part
    return replace(part, file=part.file.in_memory())


def _content(part: str | Attachment) -> object:
    return part if isinstance(part, str) else [part.kind, part.sound, file_hash(part.file)]
