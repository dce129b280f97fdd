"""Response cache for turn models, which skips entries whose audio version 0.1.0 decoded wrongly."""

import asyncio
import json
from base64 import b64decode, b64encode
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from hashlib import sha256
from typing import Any
from weakref import WeakValueDictionary

from avdialog.base.cache import ResponseCache
from avdialog.base.concurrency import available_cores
from avdialog.base.errors import MediaError
from avdialog.base.writers import digest
from avdialog.media.excerpt import Excerpt, encoded_hash, locate, unwrapped
from avdialog.media.files import MediaFile, open_media
from avdialog.media.prepared import prepared_sound
from avdialog.media.sound import is_near_silence, opposed_blocks
from avdialog.media.store import Made
from avdialog.media.wav import merge_wav_segments
from avdialog.models.asr.whisper import WINDOW_SECONDS, split_at_pauses
from avdialog.models.base import (
    MEDIA_IGNORED,
    Attachment,
    DuplexAdapter,
    Message,
    ModelAdapter,
    Reply,
    Request,
)
from avdialog.models.settings import CascadeSettings, ModelSettings
from avdialog.runs.model_identity import is_redirect, may_be_one_model, sanitise_model_name

# The share of a sound that may be out of phase. Ordinary stereo is so now and then.
_MAX_OUT_OF_PHASE = 0.1

#: The version of how media is decoded and sent. Raising it makes every user pay again,
#: so it does not follow the releases.
KEY_VERSION = "0.1.0"
_STORED_FIELDS = ("refused", "cut_off", "thinking", "usage", "notes", "answered_by", "captioned_by")
# Few threads, since the work is short and they would mostly wait for one another.
_LOOKUP_POOL = ThreadPoolExecutor(max(1, available_cores() // 2), thread_name_prefix="cache")


def _had_legacy_audio_bug(messages: Sequence[Message], *, transcribed: bool) -> bool:
    """Return whether 0.1.0 truncated or cancelled out any audio, or ran ASR on near-silence."""
    return any(
        _is_affected(part, transcribed)
        for message in messages
        for part in message.parts
        if isinstance(part, Attachment) and part.kind != "image" and part.sound
    )


def _is_affected(part: Attachment, transcribed: bool) -> bool:
    def check() -> Made:
        return {"affected": _was_misread(part, transcribed)}, []

    try:
        entry = locate(part.file).stored(["misread", part.kind, transcribed], check)
    except MediaError:
        return True  # Resending the request reports the error.
    return bool(entry.facts["affected"])


def _was_misread(part: Attachment, transcribed: bool) -> bool:
    with open_media(locate(part.file).file) as stream:
        if merge_wav_segments(stream) is not stream:
            return True
    sound = prepared_sound(part.file, soundtrack=part.kind == "video")
    if sound is None:
        return False
    if opposed_blocks(sound.samples, sound.rate).any(axis=1).mean() > _MAX_OUT_OF_PHASE:
        return True
    if sound.in_phase() is not sound:
        return True
    if not transcribed:
        return False
    windows = split_at_pauses(sound.mono().samples[0], WINDOW_SECONDS * sound.rate, sound.rate)
    return any(window.any() and is_near_silence(window, sound.rate) for window in windows)


class CachedModel(ModelAdapter):
    """A turn model wrapped in the response cache.

    The key covers all that decides a reply: settings, weights, endpoint, trial, text, media, and
    the requested speech or schema.

    A server may point a model name at another model. So an entry is used only if it came from
    the model that is `answering` in this run or, failing that, the last that the server named.
    """

    def __init__(
        self,
        model: ModelAdapter,
        settings: ModelSettings,
        answering: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(model.capabilities)
        self.uncached = model
        self._cache, self._names = ResponseCache(), ResponseCache("answerers")
        about = [KEY_VERSION, settings.identity(), model.facts(), model.endpoint, model.code]
        self._key_prefix = json.dumps(about, sort_keys=True)
        stages = settings.turn_models
        self._requested = {"captioned_by": stages[0].target, "answered_by": stages[-1].target}
        last = self._names.get(digest(self._key_prefix)) or {}
        self._last = {key: str(last[key]) for key in self._requested if key in last}
        self._expected = {**self._last, **(answering or {})}
        self._transcribed = isinstance(settings, CascadeSettings) and settings.hear is not None
        #: A lock for each key, so that identical requests are paid for only once.
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def duplex(self) -> DuplexAdapter | None:
        """Return the wrapped model's duplex adapter. Streams are never cached."""
        return self.uncached.duplex()

    async def reply(
        self, request: Request, keep: Callable[[Reply], bool] = lambda reply: True
    ) -> Reply:
        """Return a cached or new reply. Only replies that `keep` accepts are stored or reused."""
        request, key, stored = await asyncio.wrap_future(_LOOKUP_POOL.submit(self._find, request))
        if not (stored and self._is_expected(stored) and keep(stored)):
            async with self._locks.setdefault(key, asyncio.Lock()):
                # The same request may have been answered since it was looked up.
                entry = self._cache.get(key)
                stored = _parse_entry(entry) if entry and not _is_legacy_entry(entry) else None
                if not (stored and self._is_expected(stored) and keep(stored)):
                    return await self._request_and_store(request, key, keep)
        self._expected = {**self._model_names(stored), **self._expected}
        return stored

    async def _request_and_store(
        self, request: Request, key: str, keep: Callable[[Reply], bool]
    ) -> Reply:
        reply = await self.uncached.reply(request)
        names = self._model_names(reply)
        self._expected |= names
        if not names.items() <= self._last.items():
            self._last |= names
            self._names.put(digest(self._key_prefix), self._last)
        # A server that dropped the media may be fixed, and must then be asked again.
        if keep(reply) and not reply.ignored:
            self._cache.put(key, _to_entry(reply))
        return reply

    def _model_names(self, reply: Reply) -> dict[str, str]:
        return {
            key: sanitise_model_name(name)
            for key in self._requested
            if (name := getattr(reply, key))
        }

    def _is_expected(self, stored: Reply) -> bool:
        """Return whether a cached reply came from the expected model.

        An entry that names no model is accepted, unless the server now redirects to another.
        """
        names = self._model_names(stored)
        return all(
            may_be_one_model(names[key], now)
            if key in names
            else not is_redirect(self._requested[key], now)
            for key, now in self._expected.items()
            # A reply to a text-only request had no captioner.
            if key in names or key == "answered_by"
        )

    def _find(self, request: Request) -> tuple[Request, str, Reply | None]:
        """Return the request with its small files read into memory, its key and any cache hit."""
        read = tuple(Message(m.role, tuple(map(_in_memory, m.parts))) for m in request.messages)
        key = self._key(request, read, lambda file: locate(file).key)
        entry = self._cache.get(key)
        if entry is None and _has_excerpt(read):
            entry = self._cache.get(self._key(request, read, encoded_hash))
        legacy = entry and _is_legacy_entry(entry)
        if legacy and _had_legacy_audio_bug(read, transcribed=self._transcribed):
            entry = None
        return replace(request, messages=read), key, _parse_entry(entry)

    def _key(
        self, request: Request, messages: Sequence[Message], name: Callable[[MediaFile], str | None]
    ) -> str:
        """Return a request's key, in which `name` stands for each file."""

        def content(part: str | Attachment) -> object:
            return part if isinstance(part, str) else [part.kind, part.sound, name(part.file)]

        contents = [[each.role, *map(content, each.parts)] for each in messages]
        key_parts: list[object] = [self._key_prefix, request.variant, contents]
        if request.speak:
            key_parts.append({"speak": request.lang})
        if request.schema is not None:
            key_parts.append({"schema": dict(request.schema)})
        return sha256(json.dumps(key_parts).encode()).hexdigest()


def _is_legacy_entry(entry: Mapping[str, Any]) -> bool:
    """Return whether avdialog 0.1.0, which decoded some audio wrongly, wrote the entry."""
    return "answered_by" not in entry


def _to_entry(reply: Reply) -> dict[str, Any]:
    """Serialise a reply with its raw text, so that a later release can parse it again."""
    speech = reply.speech and b64encode(reply.speech).decode()
    fields = {name: getattr(reply, name) for name in _STORED_FIELDS}
    if reply.perceived:
        fields["perceived"] = dict(reply.perceived)
    return {"text": reply.raw or reply.text, **fields, "speech": speech}


def _parse_entry(entry: dict[str, Any] | None) -> Reply | None:
    """Parse a cache entry. Return None if it is missing or damaged, so the request is resent."""
    if entry is None:
        return None
    try:
        speech = b64decode(entry["speech"], validate=True) if entry.get("speech") else None
        changed = {"notes": tuple(entry["notes"]), "usage": {"cached": 1}, "speech": speech}
        fields = {name: entry[name] for name in _STORED_FIELDS if name in entry}
        fields["perceived"] = {n: str(text) for n, text in entry.get("perceived", {}).items()}
        reply = Reply(entry["text"], **{**fields, **changed})
        named = isinstance(reply.answered_by, str) and isinstance(reply.captioned_by, str)
        return reply if named and MEDIA_IGNORED not in reply.notes else None
    except (AttributeError, KeyError, TypeError, ValueError):
        return None


def _in_memory(part: str | Attachment) -> str | Attachment:
    if isinstance(part, str) or isinstance(part.file.source, bytes):
        return part
    file = unwrapped(part.file)
    # A video's frames and sound come from the media cache, so its bytes are seldom needed.
    keep_lazy = callable(file.source) or part.kind == "video"
    if keep_lazy and isinstance(file.source, bytes):
        return part
    return replace(part, file=file if keep_lazy else file.in_memory())


def _has_excerpt(messages: Sequence[Message]) -> bool:
    parts = (part for message in messages for part in message.parts)
    return any(isinstance(p, Attachment) and isinstance(p.file.source, Excerpt) for p in parts)
