"""The OpenAI Realtime protocol."""

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import urlencode

from yarl import URL

from avdialog.base.errors import InputError, ItemError
from avdialog.base.mappings import merge_nested, without_none
from avdialog.models.base import (
    AudioChunk,
    Message,
    OutputSink,
    Reply,
    Request,
    StreamInput,
    TimedFrame,
)
from avdialog.models.http.body import JPEG, MediaBlob, encode_base64
from avdialog.models.http.errors import (
    FilteredError,
    RateLimitError,
    RetryableError,
    parse_model_name,
)
from avdialog.models.http.model import nonzero_counts
from avdialog.models.live.base import (
    CUT_OFF,
    FILTERED,
    PROMPTED,
    SPEECH_RATE,
    Dialect,
    LiveSession,
    TurnScript,
    require_text,
)
from avdialog.models.live.connection import Event, LiveSocket, live_error
from avdialog.models.live.realtime_text import AUDIO_DELTAS, ResponseText, TextDelta
from avdialog.models.live.settings import RealtimeSettings
from avdialog.models.openai.response import read_speech

_NO_TEMPERATURE = "OpenAI Realtime has no temperature, so the one asked for was not sent"
#: The shortest audio that the server commits.
_SHORTEST_SECONDS = 0.1

CREATE_RESPONSE: Event = {"type": "response.create"}
SPEECH_STARTED = "input_audio_buffer.speech_started"
TRANSCRIPTION = "conversation.item.input_audio_transcription"

_PCM = {"type": "audio/pcm", "rate": SPEECH_RATE}
_HARMLESS = re.compile(r"truncate|already.has.(an.)?active.response|cancel.not.active", re.I)
_LOST_INPUT = re.compile(
    r"audio|image|video|frame|buffer|base64|server.?error|internal|expired|rate.?limit", re.I
)


class RealtimeDialect(Dialect):
    """The OpenAI Realtime protocol."""

    rate = SPEECH_RATE
    settings: RealtimeSettings

    def path(self, base: URL) -> str:
        folder = base.raw_path.rstrip("/").removesuffix("/realtime")
        # Azure's dated endpoints call the model a deployment.
        names = ("model", "deployment") if "api-version" in base.query else ("model",)
        return f"{folder}/realtime?{urlencode(dict.fromkeys(names, self.settings.target))}"

    def stream_setup(self, instructions: str) -> Event:
        detection = None if self.settings.tick else self.settings.turn_detection()
        return self.update(instructions, detection, self.settings.output == "speech")

    def update(self, instructions: str, detection: Event | None, speak: bool) -> Event:
        """Return a `session.update` message. `detection` is the VAD's settings, or None for off."""
        session = merge_nested(self.fields(instructions, detection, speak), self.settings.extra)
        return {"type": "session.update", "session": session}

    def fields(self, instructions: str, detection: Event | None, speak: bool) -> Event:
        """Return the session's fields, before `[extra]` is merged in."""
        return without_none(
            type="realtime",
            instructions=instructions,
            output_modalities=["audio" if speak else "text"],
            max_output_tokens=self.settings.max_tokens,
            audio={
                "input": {"format": _PCM, "turn_detection": detection},
                "output": without_none(format=_PCM, voice=self.settings.voice),
            },
        )

    def is_ready(self, event: Event) -> bool:
        if error := error_in(event):
            raise self.refused(error, setup=True)
        return event.get("type") == "session.updated"

    def session(self, socket: LiveSocket, sink: OutputSink) -> LiveSession:
        return RealtimeSession(self, socket, sink)

    def script(self, request: Request, speak: bool) -> TurnScript:
        instructions, turns = self.turns(request)
        texts = [instructions]
        messages = [each for turn in turns for each in self._messages(turn, texts)]
        return TurnScript(
            [self.update(instructions, None, speak), *messages, CREATE_RESPONSE],
            texts,
            [] if self.settings.temperature is None else [_NO_TEMPERATURE],
        )

    def wait_seconds(self, events: Sequence[Event]) -> float | None:
        self.check_vad(events[-1])
        return 0 if events[-1].get("type") == "response.done" or error_in(events[-1]) else None

    def check_vad(self, event: Event) -> None:
        """Raise if `event` shows that the server's VAD is on, though the session turned it off."""
        if event.get("type") != SPEECH_STARTED and not is_interrupted(event):
            return
        fix = 'set turn_end = "vad" in the model file, so that its VAD ends each turn.'
        if self.settings.tick:
            fix = "remove tick from the model file, so that its VAD decides when the model speaks."
        elif self.settings.dialect != "openai":
            fix = "use a server or model whose VAD can be turned off."
        raise InputError(
            f"{self.server} keeps its VAD on though it was told to turn it off. Speech then "
            "cancels the responses that we ask for (turn_detected), and starts others.",
            fix,
        )

    def reply(self, events: Sequence[Event]) -> Reply:
        if error := error_in(events[-1]):
            raise self.refused(error)
        *earlier, end = (at for at, e in enumerate(events) if e.get("type") == "response.done")
        response = events[end]["response"]
        reason = self.outcome(response)
        if reason == "cancelled":
            why = (response.get("status_details") or {}).get("reason") or "it gave no reason"
            raise RetryableError(self.redact(f"the server cancelled the response ({why!s:.100})"))
        response_text, sounds = ResponseText("reply"), []
        for event in events[earlier[-1] + 1 if earlier else 0 : end + 1]:
            response_text.add(event)
            if event.get("type") in AUDIO_DELTAS:
                sounds.append(require_text(event["delta"]))
        return Reply(
            response_text.text,
            refused=reason == FILTERED,
            cut_off=reason == CUT_OFF,
            speech=read_speech(sounds, SPEECH_RATE),
        )

    def answered_by(self, events: Sequence[Event]) -> str:
        kinds = ("session.created", "session.updated")
        sessions = (
            event.get("session") for event in reversed(events) if event.get("type") in kinds
        )
        names = (parse_model_name(each.get("model")) for each in sessions if isinstance(each, dict))
        return next(filter(None, names), "")

    def has_heard(self, events: Sequence[Event]) -> bool:
        return any(event.get("type") == f"{TRANSCRIPTION}.completed" for event in events)

    def usage(self, event: Event) -> dict[str, float]:
        usage = event["response"].get("usage") if event.get("type") == "response.done" else None
        if not usage:
            return {}
        input_details, output_details = (
            usage.get(f"{side}_token_details") or usage.get(f"{side}_tokens_details") or {}
            for side in ("input", "output")
        )
        # Each response reads the whole conversation again, and cached audio has the cached price.
        cached_audio = (input_details.get("cached_tokens_details") or {}).get("audio_tokens") or 0
        return nonzero_counts(
            input_tokens=usage.get("input_tokens"),
            output_tokens=usage.get("output_tokens"),
            audio_input_tokens=(input_details.get("audio_tokens") or 0) - cached_audio,
            cached_input_tokens=input_details.get("cached_tokens"),
            audio_output_tokens=output_details.get("audio_tokens"),
        )

    def outcome(self, response: Event) -> str | None:
        """Return None for a complete response, "cancelled", or a note. Raise if it failed."""
        status, details = response["status"], response.get("status_details") or {}
        if status == "incomplete":
            return FILTERED if details.get("reason") == "content_filter" else CUT_OFF
        if status not in ("completed", "cancelled"):
            error = self.refused(details.get("error") or {}, what=f"a response ended as {status}")
            if isinstance(error, FilteredError):
                return FILTERED
            raise error
        return None if status == "completed" else "cancelled"

    def refused(
        self, error: Event, *, setup: bool = False, what: str = "the server reported an error"
    ) -> Exception:
        """Return the exception for an error object from the server."""
        ours = "invalid" in f"{error.get('type')} {error.get('code')}".lower()
        text = self.redact(f"{what}: {_error_text(error)}")
        return live_error(self.server, text, ours=ours, setup=setup)

    def appends(self, pcm: bytes) -> Iterator[Event]:
        """Yield the messages that append `pcm` to the input buffer."""
        return ({"type": "input_audio_buffer.append", "audio": each} for each in self.slices(pcm))

    def recording(self, pcm: bytes) -> Iterator[Event]:
        """Yield the messages that send one recording and commit it."""
        yield from self.appends(pcm.ljust(2 * int(self.rate * _SHORTEST_SECONDS), b"\0"))
        yield {"type": "input_audio_buffer.commit"}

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
                yield from self.recording(piece)
        if content:
            yield item("user", content)


class RealtimeSession(LiveSession):
    """An OpenAI Realtime stream."""

    dialect: RealtimeDialect

    def __init__(self, dialect: RealtimeDialect, socket: LiveSocket, sink: OutputSink) -> None:
        super().__init__(dialect, socket, sink)
        self._ids = itertools.count()
        self._uncommitted = 0
        #: The response being made, and those that the user has interrupted.
        self._open: str | None = None
        self._interrupted: set[str] = set()
        #: The text of each response. Ended ones are kept, since late events still name them.
        self._response_texts: dict[str, ResponseText] = {}
        self._ended: set[str] = set()
        #: The samples received of each item, and the items that have been truncated.
        self._lengths: dict[str, int] = {}
        self._truncated: set[str] = set()

    def send_input(self, given: StreamInput) -> None:
        if isinstance(given, AudioChunk):
            self._uncommitted += len(given.pcm) // 2
            self.socket.put(
                b'{"type":"input_audio_buffer.append","event_id":"input_%d","audio":"%b"}'
                % (next(self._ids), encode_base64(given.pcm))
            )
        elif isinstance(given, TimedFrame):
            self.show(encode_base64(given.jpeg).decode())
        else:
            self.put(item("user", [{"type": "input_text", "text": given.text}]))
            if not self.tick and self.idle.is_set():  # text does not trigger the VAD
                self.opened(PROMPTED)
                self.put(CREATE_RESPONSE)

    def show(self, jpeg: str) -> None:
        """Send a frame, given as base64 JPEG."""
        self.put(item("user", [image(f"data:{JPEG};base64,{jpeg}")]))

    def put(self, event: Event, purpose: str = "input") -> None:
        """Send `event` with `purpose` in its id, which the server quotes in any error about it."""
        self.socket.put({**event, "event_id": f"{purpose}_{next(self._ids)}"})

    def prompt(self) -> None:
        if self._uncommitted >= self.dialect.rate * _SHORTEST_SECONDS:
            self._uncommitted = 0
            self.put({"type": "input_audio_buffer.commit"})
        self.put(CREATE_RESPONSE)

    def finish(self) -> None:
        """Do nothing, since the protocol has no end-of-input message."""

    def handle_event(self, event: Event) -> None:
        kind = event.get("type")
        if self.tick:
            self.dialect.check_vad(event)
        if error := error_in(event):
            self._handle_error(error)
        elif kind == SPEECH_STARTED:
            if self.dialect.settings.vad.interrupt_response:
                self._interrupt()
        elif kind == "response.created":
            self._open = require_text(event["response"]["id"])
            # One that the user interrupted is over once the server starts another.
            self.stalls.close(PROMPTED, *self._interrupted)
            self._ended.discard(self._open)
            self._response_texts.pop(self._open, None)
            self.opened(self._open)
        elif kind == "response.done":
            self._handle_done(event)
        elif require_text(kind).startswith("response."):
            self._handle_output(event, event.get("response_id") or self._open or "")

    def truncate(self, name: str, milliseconds: int) -> None:
        """Tell the server how much of an interrupted item was played."""
        event = {"item_id": name, "content_index": 0, "audio_end_ms": milliseconds}
        self.put({"type": "conversation.item.truncate", **event}, "truncate")

    def _handle_output(self, event: Event, response: str) -> None:
        response_text, samples = self._text_of(response), 0
        if event["type"] in AUDIO_DELTAS:
            name, sound = response_text.item_of(event), require_text(event["delta"])
            if late := response in self._interrupted:
                self._truncate_once(name, self._lengths.get(name, 0) / SPEECH_RATE)
            # The sink handles late audio of a known item, but would play that of a new one.
            if name in self._lengths or not late:
                samples = self.play(name, sound, SPEECH_RATE)
                self._lengths[name] = self._lengths.get(name, 0) + samples
        words = response_text.add(event)
        self._emit_text(words, dropped=response in self._interrupted)
        # An empty delta only keeps the connection alive.
        if response and response not in self._ended and event.get("delta") != "":
            output = bool(words or samples)
            self.stalls.advance(response, output=output, seconds=samples / SPEECH_RATE)

    def _handle_done(self, event: Event) -> None:
        self.count(event)
        response = event["response"].get("id") or self._open or ""
        if "" in self._response_texts:  # its events did not name it
            self._response_texts[response] = self._response_texts.pop("")
        if (outcome := self.dialect.outcome(event["response"])) in (CUT_OFF, FILTERED):
            self.note(outcome)
        dropped = outcome == "cancelled" or response in self._interrupted
        self._emit_text(self._text_of(response).add(event), dropped=dropped)
        self._close(response)

    def _close(self, response: str) -> None:
        self._ended.add(response)
        self._response_texts.pop("", None)
        self.stalls.close(response)
        if self._open in (None, response):
            self._open = None
            self.responded()

    def _text_of(self, response: str) -> ResponseText:
        if response not in self._response_texts:
            self._response_texts[response] = ResponseText(f"response {next(self._ids)}")
        return self._response_texts[response]

    def _emit_text(self, words: list[TextDelta], *, dropped: bool) -> None:
        """Pass text to the sink. For a `dropped` response, only that of speech already begun."""
        for delta in words:
            if dropped and delta.item not in self._lengths:
                continue
            if delta.spoken:
                self.sink.caption(delta.item, delta.text)
            else:
                self.write(delta.item, delta.text)

    def _interrupt(self) -> None:
        if self._open:
            self._interrupted.add(self._open)
        self.stalls.stop_playing()
        for name, seconds in self.sink.interrupt().items():
            if name in self._lengths:
                self._truncate_once(name, seconds)

    def _truncate_once(self, name: str, seconds: float) -> None:
        if name not in self._truncated:
            self._truncated.add(name)
            length = self._lengths.get(name, 0) * 1000 // SPEECH_RATE
            self.truncate(name, max(0, min(round(seconds * 1000), length)))

    def _handle_error(self, error: Event) -> None:
        """Note a server error, or raise it if it is fatal or the model missed input."""
        refused, words = self.dialect.refused(error), _error_text(error)
        about = str(error.get("event_id"))
        if isinstance(refused, InputError | RateLimitError):
            raise refused
        if isinstance(refused, FilteredError):
            self.note(FILTERED)
            self._close(self._open or "")
            return
        harmless = about.startswith("truncate") or _HARMLESS.search(words)
        if not harmless and (about.startswith("input") or _LOST_INPUT.search(words)):
            raise ItemError(str(refused))
        self.note(str(refused))


def item(role: str, content: list[Event]) -> Event:
    """Return the message that adds an item to the conversation."""
    message = {"type": "message", "role": role, "content": content}
    return {"type": "conversation.item.create", "item": message}


def image(url: str | MediaBlob) -> Event:
    return {"type": "input_image", "image_url": url}


def error_in(event: Event) -> Event | None:
    """Return an event's error object, or None. DashScope also sends a bare code and message."""
    if event.get("type") != "error" and ("type" in event or "code" not in event):
        return None
    error: Any = event.get("error") or event
    return error if isinstance(error, dict) else {"message": error}


def is_interrupted(event: Event) -> bool:
    """Return whether `event` ends a response that was cancelled because the VAD heard speech."""
    details = (
        event["response"].get("status_details") if event.get("type") == "response.done" else {}
    )
    return (details or {}).get("reason") == "turn_detected"


def _error_text(error: Event) -> str:
    return " ".join(str(error[name]) for name in ("type", "code", "message") if error.get(name))
