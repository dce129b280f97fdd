"""OpenAI Realtime."""

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import urlencode

from yarl import URL

from avdialog.base.errors import InputError, ItemError
from avdialog.models.duplex import Chunk, Frame, Outlet, Words
from avdialog.models.live.dialect import SPEECH_RATE, Dialect, Script, counted, stated, text_in
from avdialog.models.live.line import Event, Line
from avdialog.models.live.refusals import refusal
from avdialog.models.live.session import CUT_OFF, FILTERED, LiveSession
from avdialog.models.live.settings import RealtimeSettings
from avdialog.models.openai.audio import read_speech
from avdialog.models.remote.body import Blob, merged
from avdialog.models.remote.codec import encode
from avdialog.models.remote.failures import PassingError
from avdialog.models.remote.media import JPEG
from avdialog.models.turn import Message, Reply, Request

NO_TEMPERATURE = "OpenAI Realtime has no temperature, so the one asked for was not sent"
#: The server refuses to commit less.
SHORTEST_SECONDS = 0.1

# Each by its present name, and by the earlier one that DashScope keeps.
_AUDIO = ("response.output_audio.delta", "response.audio.delta")
_TRANSCRIPT = ("response.output_audio_transcript.delta", "response.audio_transcript.delta")
_TEXT = ("response.output_text.delta", "response.text.delta")
_PCM = {"type": "audio/pcm", "rate": SPEECH_RATE}
_HARMLESS = re.compile(r"truncate|already.has.(an.)?active.response|cancel.not.active", re.I)
_LOST_INPUT = re.compile(
    r"audio|image|video|frame|buffer|base64|server.?error|internal|expired|rate.?limit", re.I
)


class Realtime(Dialect):
    rate = SPEECH_RATE
    settings: RealtimeSettings

    def path(self, base: URL) -> str:
        folder = base.raw_path.rstrip("/").removesuffix("/realtime")
        return f"{folder}/realtime?{urlencode({'model': self.settings.target})}"

    def stream_setup(self, instructions: str) -> Event:
        detection = None if self.settings.tick else self.settings.turn_detection()
        return self.update(instructions, detection, self.settings.output == "speech")

    def update(self, instructions: str, detection: Event | None, speak: bool) -> Event:
        session = merged(self.fields(instructions, detection, speak), self.settings.extra)
        return {"type": "session.update", "session": session}

    def fields(self, instructions: str, detection: Event | None, speak: bool) -> Event:
        return stated(
            type="realtime",
            instructions=instructions,
            output_modalities=["audio" if speak else "text"],
            max_output_tokens=self.settings.max_tokens,
            audio={
                "input": {"format": _PCM, "turn_detection": detection},
                "output": stated(format=_PCM, voice=self.settings.voice),
            },
        )

    def is_ready(self, event: Event) -> bool:
        if error := error_in(event):
            raise self.refused(error, setup=True)
        return event.get("type") == "session.updated"

    def session(self, line: Line, outlet: Outlet) -> LiveSession:
        return RealtimeSession(self, line, outlet)

    def script(self, request: Request, speak: bool) -> Script:
        instructions, turns = self.turns(request)
        texts = [instructions]
        messages = [each for turn in turns for each in self._messages(turn, texts)]
        return Script(
            [self.update(instructions, None, speak), *messages, {"type": "response.create"}],
            texts,
            [] if self.settings.temperature is None else [NO_TEMPERATURE],
        )

    def patience(self, events: Sequence[Event]) -> float | None:
        return 0 if events[-1].get("type") == "response.done" or error_in(events[-1]) else None

    def reply(self, events: Sequence[Event]) -> Reply:
        if error := error_in(events[-1]):
            raise self.refused(error)
        reason = self.outcome(events[-1]["response"])
        if reason == "cancelled":
            raise PassingError("the server cancelled the response")

        def deltas(kinds: Sequence[str]) -> list[str]:
            return [text_in(event["delta"]) for event in events if event.get("type") in kinds]

        return Reply(
            "".join(deltas(_TRANSCRIPT) or deltas(_TEXT)),
            refused=reason == FILTERED,
            cut_off=reason == CUT_OFF,
            speech=read_speech(deltas(_AUDIO), SPEECH_RATE),
        )

    def usage(self, event: Event) -> dict[str, float]:
        usage = event["response"].get("usage") if event.get("type") == "response.done" else None
        if not usage:
            return {}
        given, made = (
            usage.get(f"{side}_token_details") or usage.get(f"{side}_tokens_details") or {}
            for side in ("input", "output")
        )
        # Each response reads the whole conversation again, and cached audio has the cached price.
        cached_audio = (given.get("cached_tokens_details") or {}).get("audio_tokens") or 0
        return counted(
            input_tokens=usage.get("input_tokens"),
            output_tokens=usage.get("output_tokens"),
            audio_input_tokens=(given.get("audio_tokens") or 0) - cached_audio,
            cached_input_tokens=given.get("cached_tokens"),
            audio_output_tokens=made.get("audio_tokens"),
        )

    def outcome(self, response: Event) -> str | None:
        """None if it is whole, or "cancelled", or a note. Raises for one that failed."""
        status, details = response["status"], response.get("status_details") or {}
        if status == "incomplete":
            return FILTERED if details.get("reason") == "content_filter" else CUT_OFF
        if status not in ("completed", "cancelled"):
            raise self.refused(details.get("error") or {}, what=f"a response ended as {status}")
        return None if status == "completed" else "cancelled"

    def refused(
        self, error: Event, *, setup: bool = False, what: str = "the server reported an error"
    ) -> Exception:
        ours = "invalid" in f"{error.get('type')} {error.get('code')}".lower()
        said = self.redact(f"{what}: {words_of(error)}")
        return refusal(self.server, said, ours=ours, setup=setup)

    def appends(self, pcm: bytes) -> Iterator[Event]:
        return ({"type": "input_audio_buffer.append", "audio": each} for each in self.slices(pcm))

    def _messages(self, message: Message, texts: list[str]) -> Iterator[Event]:
        if message.role == "assistant":
            texts.append(self.text_of(message))
            yield item("assistant", [{"type": "output_text", "text": texts[-1]}])
            return
        content: list[Event] = []
        for piece in self.pieces(message, (JPEG, "image/png")):
            if isinstance(piece, str):
                texts.append(piece)
                content.append({"type": "input_text", "text": piece})
                continue
            if not isinstance(piece, bytes):
                content.append(image(piece[1].after(f"data:{piece[0]};base64,")))
            if content:
                yield item("user", content)
                content = []
            if isinstance(piece, bytes):
                yield from self.appends(piece.ljust(2 * int(self.rate * SHORTEST_SECONDS), b"\0"))
                yield {"type": "input_audio_buffer.commit"}
        if content:
            yield item("user", content)


class RealtimeSession(LiveSession):
    dialect: Realtime

    def __init__(self, dialect: Realtime, line: Line, outlet: Outlet) -> None:
        super().__init__(dialect, line, outlet)
        self._ids = itertools.count()
        self._uncommitted = 0
        #: The response being made, and those that the user has interrupted.
        self._open: str | None = None
        self._interrupted: set[str] = set()
        #: The samples received of each item, and the items that have been truncated.
        self._lengths: dict[str, int] = {}
        self._truncated: set[str] = set()

    def give(self, given: Chunk | Frame | Words) -> None:
        if isinstance(given, Chunk):
            self._uncommitted += len(given.pcm) // 2
            self.line.put(
                b'{"type":"input_audio_buffer.append","event_id":"input_%d","audio":"%b"}'
                % (next(self._ids), encode(given.pcm))
            )
        elif isinstance(given, Frame):
            self.show(encode(given.jpeg).decode())
        else:
            self.put(item("user", [{"type": "input_text", "text": given.text}]))
            if not self.tick and self.idle.is_set():  # no VAD hears words
                self.idle.clear()
                self.put({"type": "response.create"})

    def show(self, jpeg: str) -> None:
        self.put(item("user", [image(f"data:{JPEG};base64,{jpeg}")]))

    def put(self, event: Event, purpose: str = "input") -> None:
        """An error names the event that caused it, and so its purpose."""
        self.line.put({**event, "event_id": f"{purpose}_{next(self._ids)}"})

    def prompt(self) -> None:
        if self._uncommitted >= self.dialect.rate * SHORTEST_SECONDS:
            self._uncommitted = 0
            self.put({"type": "input_audio_buffer.commit"})
        self.put({"type": "response.create"})

    def finish(self) -> None:
        """The protocol has no message for it."""

    def take(self, event: Event) -> None:
        kind = event.get("type")
        if kind in _AUDIO or kind in _TRANSCRIPT or kind in _TEXT:
            self._delta(event, text_in(event["item_id"]), text_in(event["delta"]))
        elif kind == "input_audio_buffer.speech_started":
            if self.dialect.settings.vad.interrupt_response:
                self._interrupt()
        elif kind == "response.created":
            self._open = event["response"]["id"]
            self.idle.clear()
        elif kind == "response.done":
            self.count(event)
            if (outcome := self.dialect.outcome(event["response"])) in (CUT_OFF, FILTERED):
                self.note(outcome)
            if self._open in (None, event["response"].get("id")):
                self._open = None
                self.responded()
        elif error := error_in(event):
            self._reported(error)
        elif kind is None:
            raise ValueError("an event has a type")

    def truncate(self, name: str, milliseconds: int) -> None:
        event = {"item_id": name, "content_index": 0, "audio_end_ms": milliseconds}
        self.put({"type": "conversation.item.truncate", **event}, "truncate")

    def _delta(self, event: Event, name: str, delta: str) -> None:
        kind = event["type"]
        late = event.get("response_id") in self._interrupted
        if late and kind in _AUDIO:
            self._cut(name, self._lengths.get(name, 0) / SPEECH_RATE)
        # The outlet weighs what comes late of an item that it knows, and would play any other.
        if late and name not in self._lengths:
            return
        if kind in _AUDIO:
            self._lengths[name] = self._lengths.get(name, 0) + self.play(name, delta, SPEECH_RATE)
        elif kind in _TRANSCRIPT:
            self.outlet.caption(name, delta)
        else:
            self.write(name, delta)

    def _interrupt(self) -> None:
        if self._open:
            self._interrupted.add(self._open)
        for name, seconds in self.outlet.interrupt().items():
            if name in self._lengths:
                self._cut(name, seconds)

    def _cut(self, name: str, seconds: float) -> None:
        if name not in self._truncated:
            self._truncated.add(name)
            length = self._lengths.get(name, 0) * 1000 // SPEECH_RATE
            self.truncate(name, max(0, min(round(seconds * 1000), length)))

    def _reported(self, error: Event) -> None:
        """The session outlives most errors, but not one after which the model missed input."""
        refused, words = self.dialect.refused(error), words_of(error)
        about = str(error.get("event_id"))
        if isinstance(refused, InputError):
            raise refused
        harmless = about.startswith("truncate") or _HARMLESS.search(words)
        if not harmless and (about.startswith("input") or _LOST_INPUT.search(words)):
            raise ItemError(str(refused))
        self.note(str(refused))


def item(role: str, content: list[Event]) -> Event:
    message = {"type": "message", "role": role, "content": content}
    return {"type": "conversation.item.create", "item": message}


def image(url: str | Blob) -> Event:
    return {"type": "input_image", "image_url": url}


def error_in(event: Event) -> Event | None:
    """DashScope also sends a bare code and message."""
    if event.get("type") != "error" and ("type" in event or "code" not in event):
        return None
    error: Any = event.get("error") or event
    return error if isinstance(error, dict) else {"message": error}


def words_of(error: Event) -> str:
    return " ".join(str(error[name]) for name in ("type", "code", "message") if error.get(name))
