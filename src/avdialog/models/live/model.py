"""The `realtime:` and `gemini-live:` models, as turn models and as duplex models."""

import json
import os
import re
from collections import Counter
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial
from typing import Any

from avdialog.models.base import DuplexAdapter, DuplexSession, OutputSink, Reply, Request
from avdialog.models.gemini.model import GeminiModel, key_variable
from avdialog.models.http.body import RequestBody
from avdialog.models.http.endpoint import split_urls
from avdialog.models.http.errors import RetryableError, retry_on_parse_error
from avdialog.models.http.model import RemoteModel
from avdialog.models.live.base import Dialect, TurnScript
from avdialog.models.live.dashscope import DashScopeDialect
from avdialog.models.live.endpoint import WebSocketEndpoint
from avdialog.models.live.gemini import GeminiDialect
from avdialog.models.live.realtime import RealtimeDialect
from avdialog.models.live.realtime_vad import RealtimeVadDialect
from avdialog.models.live.settings import GeminiLiveSettings, LiveSettings, RealtimeSettings
from avdialog.models.live.vllm_omni import VllmOmniDialect
from avdialog.models.openai.model import MAX_SPOKEN_BYTES, OpenAIModel
from avdialog.models.silent_token import SILENT_TOKEN
from avdialog.models.waveform import NO_SPEECH

#: The instructions for a model that is polled on a fixed tick, for cues that no VAD detects.
_TICK_PROMPT = (
    "You are following a live stream, and get a turn every {tick:g} s whether or not anything has "
    "happened. If this is the moment to speak, reply with only the words that you say. Otherwise "
    f"reply with exactly {SILENT_TOKEN}. Do not repeat what you have already said."
)


class LiveModel(RemoteModel):
    """A turn model that opens a WebSocket session for each request. `duplex` streams instead."""

    ENDPOINT = WebSocketEndpoint

    def __init__(self, settings: LiveSettings, dialect: type[Dialect]) -> None:
        given = split_urls(settings.base_url or os.environ.get(self.URL_VARIABLE) or self.HOME)
        # A WebSocket starts as an HTTP request, and proxies are named by that scheme.
        urls = tuple(re.sub(r"(?i)^ws(s?://)", r"http\1", url) for url in given)
        super().__init__(settings.model_copy(update={"base_url": urls}))
        assert isinstance(self.http, WebSocketEndpoint)
        self.sockets = self.http
        self.http.max_response_bytes = MAX_SPOKEN_BYTES
        self.dialect = self.sockets.dialect = dialect(settings, self.http.public, self.http.redact)
        self.media = self.dialect.media
        self.structured = False  # no live protocol has schemas

    def duplex(self) -> DuplexAdapter:
        return _LiveDuplexModel(self)

    def facts(self) -> dict[str, Any]:
        return self.dialect.facts()

    def body(self, request: Request) -> RequestBody:
        speak = request.speak and self.capabilities.speaks
        body = self.dialect.script(request, speak)
        parts = (part for message in request.messages for part in message.parts)
        notes = dict.fromkeys(note for part in parts for note in self.media.frame_notes(part))
        body.speaks, body.notes = speak, (*body.notes, *notes)
        return body

    async def send(self, body: RequestBody) -> Reply:
        assert isinstance(body, TurnScript)
        return await self.post("", body, partial(self._read, body))

    def parse_usage(self, raw: bytes) -> Mapping[str, float]:
        usage: Counter[str] = Counter()
        for event in json.loads(raw)["events"]:
            usage.update(self.dialect.usage(event))
        return dict(usage)

    def _read(self, script: TurnScript, raw: bytes) -> Reply:
        record = json.loads(raw)
        events = record["events"]
        with retry_on_parse_error(b"an event of the wrong shape"):
            reply = replace(
                self.dialect.reply(events),
                usage=self.parse_usage(raw),
                answered_by=self.dialect.answered_by(events),
                waited=record["waited"],
            )
        script.heard = self.dialect.has_heard(events)
        if script.speaks:
            mute = reply.text and not reply.speech
            return replace(reply, notes=(*reply.notes, NO_SPEECH)) if mute else reply
        if reply.speech and not (reply.text or reply.raw or reply.refused):
            raise RetryableError("the reply came as speech with no transcript")
        return replace(reply, speech=None)


class RealtimeModel(LiveModel):
    """A model served by OpenAI's Realtime protocol, or DashScope's or vllm-omni's variant of it."""

    HOME = OpenAIModel.HOME
    URL_VARIABLE = OpenAIModel.URL_VARIABLE
    KEY_VARIABLE = OpenAIModel.KEY_VARIABLE

    def __init__(self, settings: RealtimeSettings) -> None:
        openai = RealtimeVadDialect if settings.turn_end == "vad" else RealtimeDialect
        dialects = {"openai": openai, "dashscope": DashScopeDialect, "vllm_omni": VllmOmniDialect}
        super().__init__(settings, dialects[settings.dialect])
        if settings.dialect == "vllm_omni":
            self.concurrency = 1  # streams that share a GPU would add to each other's latency


class GeminiLiveModel(LiveModel):
    """A model served by Gemini Live."""

    HOME = GeminiModel.HOME
    URL_VARIABLE = GeminiModel.URL_VARIABLE
    KEY_VARIABLE = GeminiModel.KEY_VARIABLE
    KEY_HEADER = GeminiModel.KEY_HEADER

    def __init__(self, settings: GeminiLiveSettings) -> None:
        keyed = settings.model_copy(update={"key_env": key_variable(settings.key_env)})
        super().__init__(keyed, GeminiDialect)


class _LiveDuplexModel(DuplexAdapter):
    """The duplex interface of a `LiveModel`."""

    is_paid = True

    def __init__(self, model: LiveModel) -> None:
        self._model = model
        settings = model.dialect.settings
        self.takes = model.takes & DuplexAdapter.takes
        self.rate, self.fps, self.max_side = model.dialect.rate, settings.fps, settings.max_side
        self.trigger = settings.trigger

    @asynccontextmanager
    async def session(self, instruction: str, sink: OutputSink) -> AsyncIterator[DuplexSession]:
        sockets, dialect = self._model.sockets, self._model.dialect
        sockets.throttle.ceiling = self._model.concurrency
        polling = _TICK_PROMPT.format(tick=tick) if (tick := dialect.settings.tick) else ""
        setup = dialect.stream_setup(dialect.instructions(instruction, polling))
        async with (
            sockets.stream(setup) as (socket, events),
            dialect.session(socket, sink).running() as session,
        ):
            session.begin(events)
            yield session
