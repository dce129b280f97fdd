"""vllm-omni's dialect of Realtime, for native duplex models such as MiniCPM-o and PersonaPlex."""

import asyncio
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from hashlib import sha256
from typing import Any

import numpy as np
from yarl import URL

from avdialog.base.errors import InputError, ItemError
from avdialog.base.mappings import without_none
from avdialog.models.base import AudioChunk, OutputSink, Request, StreamInput, TimedFrame
from avdialog.models.http.body import decode_base64, encode_base64
from avdialog.models.http.errors import RetryableError
from avdialog.models.live.base import (
    SPEECH_RATE,
    LiveSession,
    StallTracker,
    TurnScript,
    require_text,
)
from avdialog.models.live.connection import Event, LiveSocket
from avdialog.models.live.realtime import RealtimeDialect, error_in
from avdialog.models.live.ref_audio import read_ref_audio
from avdialog.models.live.settings import RealtimeSettings
from avdialog.models.live.vllm_omni_speech import SpeechPlayer

LONG_CHUNKS = "a chunk fills a model's unit, so the server may add silence between two; lower it"
UNREAD = "the server reported that the model did not read some input"

#: In seconds of the stream.
_ACK_SECONDS, _HEARTBEAT_SECONDS = 0.2, 10.0
_CLOSE_SECONDS = 2.0
#: A model that keeps up gives output within this many seconds, as its units last up to 1.
_OUTPUT_GAP_SECONDS = 3.0
#: What the stall tracker follows: the model as a whole, since it runs between responses too.
_MODEL = "(model)"

_NOT_DUPLEX = (
    "serve a native duplex model with `--omni` and `session_mode: duplex`. PersonaPlex needs "
    "vllm-omni 0.31 or newer."
)
#: The errors that a change of settings resolves.
_FIXES = [
    (re.compile(words), fix)
    for words, fix in (
        ("ref_audio_required", "set ref_audio in the model file to a recording of a voice."),
        ("sample_rate_hz must be", "set input_rate in the model file to that rate."),
        ("invalid_voice|prefill_unavailable", 'set voice to one of its own, such as "NATF2.pt".'),
        ("server_vad_unavailable", "install Silero VAD on the server, or remove barge_in."),
        ("(realtime|API) is not (enabled|available)", _NOT_DUPLEX),
    )
]


class VllmOmniDialect(RealtimeDialect):
    """vllm-omni's duplex protocol, in which the model decides when to speak."""

    def __init__(
        self, settings: RealtimeSettings, server: str, redact: Callable[[str], str]
    ) -> None:
        self.rate = settings.input_rate
        super().__init__(settings, server, redact)

    @cached_property
    def _ref_audio(self) -> bytes | None:
        return read_ref_audio(self.settings.ref_audio) if self.settings.ref_audio else None

    def facts(self) -> dict[str, Any]:
        return {"ref_audio": sha256(self._ref_audio).hexdigest()[:16]} if self._ref_audio else {}

    def path(self, base: URL) -> str:
        # Given a model's name, the server would open a session before it had our settings.
        return f"{super().path(base).partition('?')[0]}?duplex=1&autostart=0"

    def stream_setup(self, instructions: str) -> Event:
        by_vad = self.settings.barge_in == "vad"
        return self.update(instructions, self.settings.turn_detection() if by_vad else None, True)

    def fields(self, instructions: str, detection: Event | None, speak: bool) -> Event:
        # The server repeats any model's name unchecked. Given none, it names the one that it runs.
        settings, wav = self.settings, self._ref_audio
        fields = without_none(
            modalities=["audio", "text"],
            instructions=instructions or None,
            voice=settings.voice,
            ref_audio=wav and f"data:audio/wav;base64,{encode_base64(wav).decode()}",
            # It resamples PCM16 to 16 kHz, whatever the model's rate, and leaves floats alone.
            input_audio_format="pcm_f32le",
            sample_rate_hz=self.rate,
            output_audio_format="pcm16",
            temperature=settings.temperature,
            max_output_tokens=settings.max_tokens,
            overlap_policy="barge_in_on_speech" if detection else "listen_only",
            playback_commit_policy="ack_only",
            extra_body={"auto_response": True},
        )
        return {**fields, "turn_detection": detection}

    def is_ready(self, event: Event) -> bool:
        if not super().is_ready(event):
            return False
        able = event["session"].get("capabilities")
        if not able:
            raise InputError(f"{self.server} opened no vllm-omni duplex session.", _NOT_DUPLEX)
        if not able["supports_model_native_turn_policy"]:
            raise InputError(
                f"the model at {self.server} answers only in turns, and never speaks by itself.",
                "reach it as openai:NAME, which is polled in a stream.",
            )
        kinds = {*able["required_input_modalities"], *able["optional_input_modalities"]}
        # PersonaPlex lists video and ignores it. Only units of a whole second carry a frame.
        sees = "video" in kinds and _unit_milliseconds(able) >= 1000
        if "video" in self.settings.capabilities.takes and not sees:
            raise InputError(
                f"the model at {self.server} takes no frames.",
                'set takes = ["audio"] in the model file.',
            )
        if self.settings.barge_in == "vad" and not able["supports_barge_in"]:
            raise InputError(
                f"{self.server} cannot interrupt this model.",
                "remove barge_in from the model file.",
            )
        return True

    def refused(
        self, error: Event, *, setup: bool = False, what: str = "the server reported an error"
    ) -> Exception:
        words = f"{error.get('code')} {error.get('message')}"
        said = self.redact(str(error.get("message")))[:300].rstrip(".")
        for pattern, fix in _FIXES:
            if pattern.search(words):
                return InputError(f"{self.server} refused the session: {said}.", fix)
        if error.get("code") == "timeout":  # which has the type of an invalid request
            return RetryableError(said)
        return super().refused(error, setup=setup, what=what)

    def session(self, socket: LiveSocket, sink: OutputSink) -> LiveSession:
        return _VllmOmniSession(self, socket, sink)

    def script(self, request: Request, speak: bool) -> TurnScript:
        raise InputError(
            f"{self.settings.label} takes only streams: a native duplex model cannot be made to "
            "answer a turn.",
            "run it on dive. For MiniCPM-o in turns, use openai:NAME, as minicpm-o-4.5-vllm does.",
        )


class _VllmOmniSession(LiveSession):
    """A vllm-omni stream. The server cuts the input into units, and the model steps on each."""

    STALLED = "the model neither listened nor spoke for {:g} s."
    dialect: VllmOmniDialect

    def __init__(self, dialect: VllmOmniDialect, socket: LiveSocket, sink: OutputSink) -> None:
        super().__init__(dialect, socket, sink)
        self.stalls = StallTracker(_OUTPUT_GAP_SECONDS)
        self._player = SpeechPlayer(sink)
        #: Samples in a unit, and those sent of the current one.
        self._unit = self._filled = 0
        #: Whether the model sends sound for every unit, even while it is silent.
        self._is_continuous = False
        self._frame: bytes | None = None
        self._open: set[str] = set()
        self._cancelled: set[str] = set()
        self._acked_at = self._beat_at = 0.0
        self._unanswered_beats = 0
        self._answered = asyncio.Event()

    def begin(self, events: Sequence[Event]) -> None:
        super().begin(events)
        able = events[-1]["session"]["capabilities"]
        self._unit = self.dialect.rate * _unit_milliseconds(able) // 1000
        self._is_continuous = not able.get("supports_client_commit", True)
        self.stalls.advance(_MODEL, output=True)

    def send_input(self, given: StreamInput) -> None:
        if isinstance(given, TimedFrame):
            self._frame = given.jpeg
            return
        if not isinstance(given, AudioChunk):
            raise ItemError("a native duplex model takes no text during a stream.")
        self._append((np.frombuffer(given.pcm, "<i2") / 32768).astype("<f4"))
        if given.time - self._acked_at >= _ACK_SECONDS:
            self._acked_at = given.time
            self._acknowledge()
        if given.time - self._beat_at >= _HEARTBEAT_SECONDS:
            self._beat_at = given.time
            self.probe()

    def prompt(self) -> None:
        raise NotImplementedError("the settings refuse a tick")

    def finish(self) -> None:
        """Send no commit, which would prompt a response."""

    def probe(self) -> asyncio.Event:
        # The engine answers a heartbeat, while the web server alone answers a ping.
        self._unanswered_beats += 1
        self._answered.clear()
        self.socket.put({"type": "session.heartbeat"})
        return self._answered

    async def close(self) -> None:
        # After a bare disconnect, the server keeps the session's slot for 30 s.
        self.socket.put({"type": "session.close"})
        try:
            with suppress(TimeoutError, RetryableError):
                async with asyncio.timeout(_CLOSE_SECONDS):
                    while (await self.socket.receive()).get("type") != "session.closed":
                        pass
        finally:
            await super().close()

    def handle_event(self, event: Event) -> None:
        kind = event.get("type")
        if error := error_in(event):
            # A refused acknowledgement changes only the server's record of the conversation.
            if not str(error.get("code")).startswith("playback_"):
                raise self.dialect.refused(error)
        elif kind in ("session.closed", "session.expired", "session.replaced"):
            why = self.dialect.redact(str(event.get("reason") or kind))[:100]
            raise ItemError(f"the server ended the session ({why}) before the end.")
        elif kind == "session.heartbeat_ack":
            self._unanswered_beats -= 1
            if self._unanswered_beats <= 0:
                self._answered.set()
        elif kind == "output_audio_buffer.cleared" or (
            # For a response that has been generated and still plays, nothing else may follow.
            kind == "overlap.decision" and event["action"] == "barge_in"
        ):
            self._interrupt()
        elif require_text(kind).startswith("response."):
            self._handle_response(event)
        # `speech_started` stops nothing: with no VAD, it is sent for any sound at all.

    def _append(self, samples: np.ndarray) -> None:
        """Send audio cut at the units' ends, since the server takes one unit from each append."""
        if len(samples) >= self._unit:
            self.note(LONG_CHUNKS)
        while len(samples):
            piece, samples = np.split(samples, [self._unit - self._filled])
            self._filled = (self._filled + len(piece)) % self._unit
            message = b'{"type":"input_audio_buffer.append","audio":"%b"' % encode_base64(
                piece.tobytes()
            )
            # The server queues frames and takes one a unit, so an extra one would delay all others.
            if self._frame and not self._filled:
                message += b',"video_frames":["%b"]' % encode_base64(self._frame)
                self._frame = None
            self.socket.put(message + b"}")

    def _handle_response(self, event: Event) -> None:
        kind, response = event["type"], event.get("response_id")
        if kind == "response.created":
            self._open.add(require_text(response))
        elif kind == "response.done":
            self._handle_done(require_text(response), event["response"])
        elif kind == "response.listen":
            if event["response"]["metadata"].get("buffering"):
                self.note(UNREAD)
        elif response in self._cancelled:
            return
        elif kind == "response.output_audio.delta":
            if event["format"] not in ("pcm16", "pcm"):
                raise ItemError(f"the server sent speech as {event['format']!r:.20}, not PCM16.")
            pcm, rate = decode_base64(event["delta"]), event.get("sample_rate_hz", SPEECH_RATE)
            self._player.play(require_text(response), pcm, rate)
        elif kind == "response.output_audio_transcript.delta":
            self._player.caption(require_text(response), require_text(event["delta"]))
        if self._open and not self._is_continuous:
            self.stalls.close(_MODEL)  # the server reports no listening during a response
        else:
            self.stalls.advance(_MODEL, output=True)

    def _handle_done(self, name: str, response: Event) -> None:
        if response["status"] == "cancelled" and name not in self._cancelled:
            self._interrupt()
        self._open.discard(name)
        if response["status"] not in ("completed", "cancelled"):
            why = (response.get("status_details") or {}).get("reason")
            error = {"message": f"{response['status']} ({why})"}
            raise self.dialect.refused(error, what="a response ended")

    def _interrupt(self) -> None:
        self._acknowledge()
        self._cancelled |= self._open
        self._player.interrupt()

    def _acknowledge(self) -> None:
        for response, milliseconds in self._player.progress():
            ack = {"type": "playback.ack", "response_id": response, "played_ms": milliseconds}
            self.socket.put(ack)


def _unit_milliseconds(capabilities: Event) -> int:
    return int(capabilities.get("chunk_period_ms") or 1000)
