"""Loopback WebSocket servers for the live protocols: "openai", "dashscope" and "gemini".

    with live_server("openai", on_marker=answer(after=0.5, seconds=10)) as server:
        model_file(path, **server.settings)

Every client message is checked against the vendor's SDK types and the protocol's rules, and a
breach fails the test when the server is left. A marker is the first loud sample after quiet.
A script is an async function of a `Peer`. In a process of its own, which prints its URL:

    PYTHONPATH=tests python -m support.live openai --after 0.5 --seconds 1
"""

import argparse
import asyncio
import gc
import itertools
import json
import re
import threading
import time
from base64 import b64decode, b64encode
from contextlib import contextmanager, suppress
from enum import Enum
from functools import cache
from types import SimpleNamespace
from typing import Literal, get_args

import numpy as np
from aiohttp import WSMsgType, web
from pydantic import BaseModel, ConfigDict

from support.loopback import served

LOUD, QUIET_SECONDS = 1000, 0.2
USAGE = {"input": 900, "audio_input": 600, "output": 50, "audio_output": 40}


@cache
def tone(seconds, rate=24_000):
    """Loud from its first sample."""
    wave = np.cos(2 * np.pi * 220 * np.arange(round(seconds * rate)) / rate)
    return (8000 * wave).astype("<i2").tobytes()


def answer(text="Hello there.", seconds=1.0, after=0.0, barge_in=False, **options):
    """A script: `after` seconds from the marker or request, all of the speech in one burst.

    With `barge_in`, it first reports that the user has begun to speak.
    """

    async def script(peer):
        due = peer.cue + after
        if barge_in:
            await peer.speech_started()
        await asyncio.sleep(due - time.monotonic())
        await peer.say(text(peer) if callable(text) else text, seconds, **options)

    return script


async def drop(peer):
    """A script: the connection is lost, with no close frame."""
    peer.request.transport.abort()


async def stall(peer):
    """A script: the connection stays open, and nothing more is read."""
    peer.request.transport.pause_reading()


def strictly(model):
    """The SDKs keep unknown fields and enum values, which here are mistakes."""
    if isinstance(model, BaseModel):
        assert not model.model_extra, f"unknown in {type(model).__name__}: {model.model_extra}"
        for name in model.model_fields_set:
            strictly(getattr(model, name))
    elif isinstance(model, list):
        for each in model:
            strictly(each)
    elif isinstance(model, Enum):
        assert model.name in type(model).__members__, f"unknown value {model.value}"
    return model


class Peer:
    """One connection. It keeps the `setup`, and what it was `given`: (role, kind, value)."""

    def __init__(self, server, request, socket):
        self.server, self.request, self.socket = server, request, socket
        self.setup, self.given, self.truncations, self.kinds = None, [], [], []
        self.samples = self.markers = self.requests = 0
        self.responding = False
        #: When the last marker was heard, or the last response asked for.
        self.cue = None
        self.tasks = set()
        self._last_loud = -np.inf
        self._numbers = itertools.count()

    def of(self, kind):
        return [value for _, each, value in self.given if each == kind]

    def start(self, script):
        async def run():
            try:
                await script(self)
            except ConnectionError:
                pass
            except Exception as error:
                self.server.breaches.append(f"the script failed: {error!r}")

        if script:
            self.tasks.add(asyncio.create_task(run()))

    def hear(self, pcm):
        now = time.monotonic()
        assert self.setup is not None, "audio before the set-up"
        samples = np.frombuffer(pcm, "<i2")
        if self.server.keep:
            if self.given and self.given[-1][1] == "audio" and self.joins:
                self.given[-1][2].extend(pcm)
            else:
                self.given.append(("user", "audio", bytearray(pcm)))
        self.joins = True
        loud = np.flatnonzero((samples > LOUD) | (samples < -LOUD))
        if len(loud):
            if self.samples + loud[0] - self._last_loud > QUIET_SECONDS * self.rate and self.vad:
                # A chunk is sent when its last sample is heard.
                self.cue = now - (len(samples) - loud[0]) / self.rate
                self.markers += 1
                self.start(self.server.on_marker)
            self._last_loud = self.samples + loud[-1]
        self.samples += len(samples)

    def see(self, data, role="user"):
        assert data.startswith((b"\xff\xd8", b"\x89PNG")), "an image is JPEG or PNG"
        self.given.append((role, "image", data if self.server.keep else None))

    def asked(self):
        assert not self.responding, "one response at a time"
        self.responding, self.cue = True, time.monotonic()
        self.requests += 1
        self.start(self.server.on_request)

    async def say(self, text, seconds=1.0, done=True, **options):
        """A whole response, or with `done=False` one that is left open."""
        await self.begin()
        if self.speaks:
            pcm = tone(seconds)
            for start in range(0, len(pcm), 9600):
                await self.audio(pcm[start : start + 9600])
        for piece in filter(None, (text[:4], text[4:])):
            await self.words(piece)
        if done:
            await self.done(**options)

    async def close(self, code, reason):
        await self.socket.close(code=code, message=reason.encode())


@cache
def openai_events(side):
    from openai.types import realtime

    union = get_args(getattr(realtime, f"Realtime{side}Event"))[0]
    return {get_args(each.model_fields["type"].annotation)[0]: each for each in get_args(union)}


class OpenAIPeer(Peer):
    rate = 24_000

    def __init__(self, *arguments):
        super().__init__(*arguments)
        assert self.request.path in ("/v1/realtime", "/openai/realtime")
        self.model = self.request.query["model"]
        self.buffered, self.lengths = 0, {}

    def validate(self, event):
        strictly(openai_events("Client")[event["type"]].model_validate(event, strict=True))

    def configure(self, session):
        heard = session["audio"]["input"]
        assert heard["format"] == {"type": "audio/pcm", "rate": 24_000}
        assert session["output_modalities"] in (["audio"], ["text"])
        self.vad, self.speaks = heard["turn_detection"], session["output_modalities"] == ["audio"]
        self.instructions = session["instructions"]

    async def take(self, event):
        self.validate(event)
        kind, self.last_id = event["type"], event.get("event_id")
        if self.server.keep:
            self.kinds.append(kind)
        assert (self.setup is None) == (kind == "session.update"), f"{kind} out of order"
        if kind == "session.update":
            self.configure(event["session"])
            if self.server.on_setup and await self.server.on_setup(self):
                return
            self.setup = event["session"]
            await self.emit("session.updated", session={"type": "realtime", **self.server.session})
        elif kind == "input_audio_buffer.append":
            assert len(event["audio"]) <= 15 * 2**20
            pcm = b64decode(event["audio"], validate=True)
            self.buffered += len(pcm) // 2
            self.hear(pcm)
        elif kind == "input_audio_buffer.commit":
            assert self.buffered >= self.rate // 10, "a commit of under 100 ms"
            self.buffered, self.joins = 0, False
        elif kind == "input_image_buffer.append":
            assert self.buffered, "an image before any audio"
            self.see(b64decode(event["image"], validate=True))
        elif kind == "conversation.item.create":
            role = event["item"]["role"]
            for part in event["item"]["content"]:
                if part["type"] == "input_image":
                    head, _, data = part["image_url"].partition(",")
                    assert head in ("data:image/jpeg;base64", "data:image/png;base64")
                    self.see(b64decode(data, validate=True))
                else:
                    self.given.append((role, "text", part["text"]))
        elif kind == "conversation.item.truncate":
            assert event["content_index"] == 0
            assert 0 <= event["audio_end_ms"] <= self.lengths[event["item_id"]] / 48, "too long"
            self.truncations.append((event["item_id"], event["audio_end_ms"]))
        else:
            assert kind == "response.create", kind
            self.asked()

    def event(self, kind, **fields):
        fields = {"type": kind, "event_id": f"event_{next(self._numbers)}", **fields}
        return strictly(openai_events("Server")[kind].model_validate(fields)).to_dict(mode="json")

    async def emit(self, kind, **fields):
        await self.socket.send_json(self.event(kind, **fields))

    async def begin(self):
        number, self.responding = next(self._numbers), True
        self.response, self.item = f"resp_{number}", f"item_{number}"
        self.lengths[self.item] = 0
        await self.emit("response.created", response={"id": self.response, "status": "in_progress"})

    async def delta(self, kind, delta):
        place = {"response_id": self.response, "output_index": 0, "content_index": 0}
        await self.emit(f"response.output_{kind}.delta", item_id=self.item, delta=delta, **place)

    async def audio(self, pcm):
        self.lengths[self.item] += len(pcm)
        await self.delta("audio", b64encode(pcm).decode())

    async def words(self, text):
        await self.delta("audio_transcript" if self.speaks else "text", text)

    async def done(self, status="completed", **details):
        usage = {f"{side}_tokens": USAGE[side] for side in ("input", "output")}
        for side in ("input", "output"):
            usage[f"{side}_token_details"] = {"audio_tokens": USAGE[f"audio_{side}"]}
        response = {"id": self.response, "status": status, "status_details": details or None}
        self.responding = False
        await self.emit("response.done", response={**response, "usage": usage})

    async def speech_started(self):
        at = self.samples * 1000 // self.rate
        await self.emit("input_audio_buffer.speech_started", audio_start_ms=at, item_id="user")

    async def error(self, message, type="invalid_request_error", **fields):
        await self.emit("error", error={"type": type, "message": message, **fields})


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class DashScopeVad(Strict):
    type: Literal["server_vad", "semantic_vad"]
    threshold: float = 0.2
    prefix_padding_ms: int = 300
    silence_duration_ms: int = 800
    interrupt_response: bool = True


class DashScopeSession(Strict):
    """Its SDK has no types for events. These are the fields that it sends and documents."""

    modalities: list[Literal["text", "audio"]]
    input_audio_format: Literal["pcm16"]
    output_audio_format: Literal["pcm16"]
    input_audio_transcription: None
    turn_detection: DashScopeVad | None
    voice: str | None = None
    instructions: str = ""
    max_tokens: int | None = None
    temperature: float | None = None


class DashScopePeer(OpenAIPeer):
    rate = 16_000

    def validate(self, event):
        if event["type"] == "session.update":
            assert set(event) <= {"type", "event_id", "session"}
            DashScopeSession.model_validate(event["session"])
        elif event["type"] == "input_image_buffer.append":
            assert set(event) <= {"type", "event_id", "image"}
            assert event["image"].startswith("/9j/"), "an image is JPEG"
        else:
            assert not event["type"].startswith("conversation."), "not in this dialect"
            super().validate(event)

    def configure(self, session):
        assert session["modalities"] in (["text"], ["text", "audio"])
        self.vad, self.speaks = session["turn_detection"], "audio" in session["modalities"]
        self.instructions = session.get("instructions", "")

    def event(self, kind, **fields):
        text = json.dumps(super().event(kind, **fields))
        text = text.replace('"response.output_', '"response.')
        return json.loads(text.replace("put_token_details", "put_tokens_details"))


class GeminiPeer(Peer):
    rate = 16_000

    def __init__(self, *arguments):
        from google.genai import types

        super().__init__(*arguments)
        service = r"google\.ai\.generativelanguage\.(v1beta|v1alpha)\.GenerativeService"
        self.version = re.fullmatch(rf"/ws/{service}\.BidiGenerateContent", self.request.path)[1]
        self.types, self.active, self.seeding, self.frames_at = types, False, False, []

    async def take(self, event):
        (kind,) = event
        assert (self.setup is None) == (kind == "setup"), f"{kind} out of order"
        fields = dict(event[kind])
        # The SDK sends this field of the set-up, but its type for the set-up lacks it.
        config = fields.pop("realtimeInputConfig", {}) if kind == "setup" else {}
        config = strictly(self.types.RealtimeInputConfig.model_validate(config))
        message = self.types.LiveClientMessage.model_validate_json(json.dumps({kind: fields}))
        strictly(message)
        if self.server.keep:
            self.kinds.append(next(iter(fields)) if kind == "realtimeInput" else kind)
        if setup := message.setup:
            assert setup.model.startswith("models/")
            assert not setup.proactivity or self.version == "v1alpha", "unknown name proactivity"
            self.model = setup.model.removeprefix("models/")
            (modality,) = setup.generation_config.response_modalities
            self.vad = not config.automatic_activity_detection.disabled
            self.speaks, self.seeding = modality == "AUDIO", bool(setup.history_config)
            self.transcribes = setup.output_audio_transcription is not None
            told = setup.system_instruction
            self.instructions = told.parts[0].text if told else ""
            if self.server.on_setup and await self.server.on_setup(self):
                return
            self.setup = event["setup"]
            await self.emit(setup_complete={})
        elif content := message.client_content:
            assert self.seeding, "client content is only for the first history"
            self.seeding = not content.turn_complete
            for turn in content.turns:
                role = {"user": "user", "model": "assistant"}[turn.role]
                for part in turn.parts:
                    self.joins = False
                    self.part(role, part.text, part.inline_data)
            self.joins = False
        else:
            self.realtime(message.realtime_input)

    def part(self, role, text, blob):
        if blob is None:
            assert text, "empty text"
            self.given.append((role, "text", text))
        elif blob.mime_type == "audio/pcm;rate=16000":
            self.hear(blob.data)
        else:
            assert blob.mime_type in ("image/jpeg", "image/png")
            self.see(blob.data, role)

    def realtime(self, given):
        assert len(given.model_fields_set) == 1
        assert not self.seeding, "real-time input before the history's end"
        if given.audio_stream_end:
            assert self.vad, "audioStreamEnd needs activity detection"
        elif given.activity_start or given.activity_end:
            assert not self.vad, "activity signals need activity detection off"
            assert self.active == bool(given.activity_end), "activity signals out of order"
            self.active = not self.active
            if given.activity_end:
                self.asked()
        else:
            assert self.vad or self.active, "input outside an activity"
            if given.video and self.samples:
                assert len(self.frames_at) <= self.samples / self.rate + 1, "over a frame a second"
                self.frames_at.append(self.samples)
            self.part("user", given.text, given.audio or given.video)

    async def emit(self, **fields):
        message = strictly(self.types.LiveServerMessage(**fields))
        event = message.model_dump(by_alias=True, exclude_none=True)
        # Google sends binary frames, and standard base64 where the SDK would write the URL kind.
        text = json.dumps(event, default=lambda data: b64encode(data).decode())
        await self.socket.send_bytes(text.encode())

    async def content(self, **fields):
        await self.emit(server_content=fields)

    async def begin(self):
        self.responding = True

    async def audio(self, pcm):
        half = len(pcm) // 4 * 2  # one message may hold several parts
        blobs = [{"mime_type": "audio/pcm;rate=24000", "data": d} for d in (pcm[:half], pcm[half:])]
        await self.content(model_turn={"parts": [{"inline_data": blob} for blob in blobs]})

    async def words(self, text):
        if not self.speaks:
            await self.content(model_turn={"parts": [{"text": text}]})
        elif self.transcribes:
            await self.content(output_transcription={"text": text})

    async def done(self, reason=None, transcribed=True):
        if self.speaks and transcribed:
            await self.content(output_transcription={"finished": True})
        usage = {"prompt_token_count": USAGE["input"], "response_token_count": USAGE["output"]}
        for name, side in (("prompt", "input"), ("response", "output")):
            count = USAGE[f"audio_{side}"]
            usage[f"{name}_tokens_details"] = [{"modality": "AUDIO", "token_count": count}]
        self.responding = False
        ended = {"turn_complete": True, "turn_complete_reason": reason}
        await self.emit(server_content=ended, usage_metadata=usage)

    async def speech_started(self):
        await self.content(interrupted=True)
        self.responding = False
        await self.content(turn_complete=True)


PEERS = {"openai": OpenAIPeer, "dashscope": DashScopePeer, "gemini": GeminiPeer}


@contextmanager
def live_server(dialect="openai", *, on_marker=None, on_request=None, keep=True, **hooks):
    """`on_request` runs when a response is asked for, and by default says "yes".

    `on_setup` may return true to withhold the acknowledgement. `on_handshake` is a plain function
    of the HTTP request, and may return a response that refuses it. The server keeps `peers`,
    `handshakes` and, for a model file, `settings`. Without `keep`, peers keep no media. `session`
    holds more fields for Realtime's acknowledgement.
    """
    server = SimpleNamespace(on_setup=None, on_handshake=None, keep=keep, on_marker=on_marker)
    server.session = {}
    vars(server).update(hooks, on_request=on_request or answer("yes", 0.4))
    server.peers, server.handshakes, server.breaches = [], [], []
    # Slow imports must not delay the first answer.
    if dialect == "gemini":
        import google.genai.types  # noqa: F401
    else:
        openai_events("Client"), openai_events("Server")

    async def handle(request):
        server.handshakes.append(request)
        if server.on_handshake and (refusal := server.on_handshake(request)) is not None:
            return refusal
        socket, peer = web.WebSocketResponse(max_msg_size=2**26), None
        await socket.prepare(request)
        try:
            assert not socket.compress, "compression costs time"
            server.peers.append(peer := PEERS[dialect](server, request, socket))
            async for message in socket:
                if message.type is WSMsgType.TEXT:
                    await peer.take(json.loads(message.data))
        except ConnectionError:
            pass
        except Exception as error:
            server.breaches.append(repr(error)[:2000])
            await socket.close(code=1007, message=b"a breach of the protocol")
        finally:
            for task in peer.tasks if peer else ():
                task.cancel()
        return socket

    app = web.Application()
    app.router.add_get("/{path:.*}", handle)
    version = "v1beta" if dialect == "gemini" else "v1"
    try:
        with served(app) as port:
            server.url = f"ws://127.0.0.1:{port}/{version}"
            server.settings = {
                "model": "gemini-live:m" if dialect == "gemini" else "realtime:m",
                "base_url": server.url,
                **({"dialect": dialect} if dialect == "dashscope" else {}),
            }
            yield server
    finally:
        assert not server.breaches, server.breaches


def main():
    parser = argparse.ArgumentParser(description="Answers a set time after each audio marker.")
    parser.add_argument("dialect", choices=PEERS)
    parser.add_argument("--after", type=float, default=0.5)
    parser.add_argument("--seconds", type=float, default=1.0)
    options = parser.parse_args()
    script = answer(seconds=options.seconds, after=options.after)
    with live_server(options.dialect, on_marker=script, keep=False) as server:
        gc.freeze()  # or a full collection of the SDK's objects would make it late
        print(server.url, flush=True)
        with suppress(KeyboardInterrupt):
            threading.Event().wait()


if __name__ == "__main__":
    main()
