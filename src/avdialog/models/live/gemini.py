"""The Gemini Live protocol."""

import re
import time
from collections.abc import Iterator, Sequence

from yarl import URL

from avdialog.base.errors import ItemError
from avdialog.base.mappings import merge_nested, without_none
from avdialog.models.base import AudioChunk, OutputSink, Reply, Request, StreamInput, TimedFrame
from avdialog.models.http.body import JPEG, encode_base64
from avdialog.models.http.errors import RetryableError
from avdialog.models.http.model import nonzero_counts
from avdialog.models.live.base import (
    FILTERED,
    PROMPTED,
    SPEECH_RATE,
    Dialect,
    LivePiece,
    LiveSession,
    TurnScript,
    require_text,
)
from avdialog.models.live.connection import Event, LiveSocket, live_error
from avdialog.models.live.settings import GeminiLiveSettings
from avdialog.models.openai.response import read_speech

GOING_AWAY = "the server warned that it would close the connection"
SOUND_LAST = (
    "this model does not hear sound in its history, so the sound went after the other parts"
)
AS_ONE_RECORDING = "this model does not hear sound in its history, so all recordings went as one"
_JOINED = (
    "The sound that comes next holds the {count} recordings that are marked above, in order, with "
    "a pause after each. Reply to the last message only."
)
#: Models that hear audio in their history. Others ignore it, or close the session.
_HEARS_HISTORY = re.compile(r"gemini-(3\.1-flash-live|3\.8-live)(-(preview|latest|\d+))*")
#: Transcripts can lag the speech. These are the seconds after a turn's end in which one still
#: belongs to that turn: when part of it has arrived, and when none has.
LATE_SECONDS, MISSING_SECONDS = 0.5, 3.0

_PCM = "audio/pcm;rate=16000"
_MEDIA = b'{"realtimeInput":{"%b":{"mimeType":"%b","data":"%b"}}}'
_START: Event = {"realtimeInput": {"activityStart": {}}}
_END: Event = {"realtimeInput": {"activityEnd": {}}}
_MANUAL = {"automaticActivityDetection": {"disabled": True}}
_ORDINARY = (None, "TURN_COMPLETE_REASON_UNSPECIFIED", "NEED_MORE_INPUT", "RESPONSE_REJECTED")
_FAULTY = ("MALFORMED_FUNCTION_CALL", "MAX_REGENERATION_REACHED", "GENERATED_OTHER", "INPUT_OTHER")


class GeminiDialect(Dialect):
    """The Gemini Live protocol."""

    rate = 16_000
    settings: GeminiLiveSettings

    def path(self, base: URL) -> str:
        """Return the service's path, which includes the API version that ends the base URL."""
        folder, _, version = base.raw_path.rstrip("/").rpartition("/")
        if not re.fullmatch(r"v\d\w*", version):
            folder, version = base.raw_path.rstrip("/"), "v1beta"
        if self.settings.proactive_audio and version in ("v1", "v1beta"):
            version = "v1alpha"  # no other version knows `proactivity`
        service = f"google.ai.generativelanguage.{version}.GenerativeService"
        return f"{folder}/ws/{service}.BidiGenerateContent"

    def stream_setup(self, instructions: str) -> Event:
        settings, vad = self.settings, self.settings.vad
        start, end = vad.start_sensitivity, vad.end_sensitivity
        detection = without_none(
            startOfSpeechSensitivity=start and f"START_SENSITIVITY_{start.upper()}",
            endOfSpeechSensitivity=end and f"END_SENSITIVITY_{end.upper()}",
            prefixPaddingMs=vad.prefix_padding_ms,
            silenceDurationMs=vad.silence_duration_ms,
        )
        interrupts = vad.interrupt_response and not settings.tick
        fields: Event = {
            "realtimeInputConfig": {
                **(_MANUAL if settings.tick else {"automaticActivityDetection": detection}),
                "activityHandling": (
                    "START_OF_ACTIVITY_INTERRUPTS" if interrupts else "NO_INTERRUPTION"
                ),
                # The default may leave out what is seen and heard while nobody talks.
                "turnCoverage": "TURN_INCLUDES_ALL_INPUT",
            },
            # Without it, a session with video ends after two minutes.
            "contextWindowCompression": {"slidingWindow": {}},
        }
        if settings.proactive_audio:
            video = settings.proactive_video or None
            fields["proactivity"] = without_none(proactiveAudio=True, proactiveVideo=video)
        return self._setup(instructions, fields)

    def is_ready(self, event: Event) -> bool:
        self.check(event, setup=True)
        return "setupComplete" in event

    def session(self, socket: LiveSocket, sink: OutputSink) -> LiveSession:
        return _GeminiSession(self, socket, sink)

    def script(self, request: Request, speak: bool) -> TurnScript:
        """Send all but the last piece as history, which keeps its order and has no frame rate.

        Newer models answer only real-time input, so the last piece is sent as that. So is all
        audio, unless the model is known to hear audio in its history.
        """
        instructions, messages = self.turns(request)
        turns = [(m.role, list(self.pieces(m, (JPEG, "image/png"))) or [" "]) for m in messages]
        if not turns or turns[-1][0] != "user":
            raise ItemError(f"{self.settings.model} answers only a user's message.")
        hears = _HEARS_HISTORY.fullmatch(self.settings.target.rpartition("/")[2])
        notes = [] if hears else self._put_sound_last([pieces for _, pieces in turns])
        texts = [piece for _, pieces in turns for piece in pieces if isinstance(piece, str)]
        last = turns[-1][1].pop()
        history = [
            {"role": "user" if role == "user" else "model", "parts": list(map(self._part, pieces))}
            for role, pieces in turns
            if pieces
        ]
        fields: Event = {"realtimeInputConfig": _MANUAL}
        history_messages = []
        if history:
            fields["historyConfig"] = {"initialHistoryInClientContent": True}
            history_messages = [{"clientContent": {"turns": history, "turnComplete": True}}]
        given = [{"realtimeInput": each} for each in self._inputs(last)]
        setup = self._setup(instructions, fields)
        return TurnScript(
            [setup, *history_messages, _START, *given, _END], [instructions, *texts], notes
        )

    def wait_seconds(self, events: Sequence[Event]) -> float | None:
        if events[-1].get("error"):
            return 0
        contents = [event.get("serverContent") or {} for event in events]
        ends = (c for c in contents if c.get("turnComplete"))
        if all(end.get("interactionStatus") == "IN_PROGRESS" for end in ends):
            return None
        transcripts = [c["outputTranscription"] for c in contents if c.get("outputTranscription")]
        spoke = any("inlineData" in part for content in contents for part in _parts_in(content))
        if spoke and not transcripts:
            return MISSING_SECONDS
        complete = not spoke or transcripts[-1].get("finished")
        return 0 if complete and any("usageMetadata" in e for e in events) else LATE_SECONDS

    def reply(self, events: Sequence[Event]) -> Reply:
        self.check(events[-1])
        contents = [event.get("serverContent") or {} for event in events]
        if any(content.get("interrupted") for content in contents):
            raise RetryableError("the server interrupted the response")
        parts = [part for content in contents for part in _parts_in(content)]
        sounds = [part["inlineData"] for part in parts if "inlineData" in part]
        rates = set(map(_rate_of, sounds)) or {SPEECH_RATE}
        if len(rates) > 1:
            raise ValueError("its chunks differ in sample rate")
        written = "".join(part.get("text", "") for part in parts if not part.get("thought"))
        reasons = [content.get("turnCompleteReason") for content in contents]
        return Reply(
            "".join(map(_transcript_in, contents)) or written,
            refused=any(map(_is_filtered, reasons)) or "RESPONSE_REJECTED" in reasons,
            thinking="".join(part.get("text", "") for part in parts if part.get("thought")),
            speech=read_speech([require_text(sound["data"]) for sound in sounds], rates.pop()),
        )

    def usage(self, event: Event) -> dict[str, float]:
        usage = event.get("usageMetadata") or {}

        def audio(name: str) -> int:
            details = usage.get(name) or []
            return sum(d.get("tokenCount", 0) for d in details if d.get("modality") == "AUDIO")

        return nonzero_counts(
            input_tokens=usage.get("promptTokenCount"),
            output_tokens=sum(usage.get(f"{n}TokenCount") or 0 for n in ("response", "thoughts")),
            audio_input_tokens=audio("promptTokensDetails") - audio("cacheTokensDetails"),
            cached_input_tokens=usage.get("cachedContentTokenCount"),
            audio_output_tokens=audio("responseTokensDetails"),
        )

    def check(self, event: Event, *, setup: bool = False) -> None:
        """Raise if `event` is an error, as gateways send. Google closes the connection instead."""
        if error := event.get("error"):
            message = self.redact(f"the server reported an error: {error}")
            raise live_error(self.server, message, ours="INVALID_ARGUMENT" in message, setup=setup)

    def _put_sound_last(self, turns: list[list[LivePiece]]) -> list[str]:
        """Join the recordings as the last piece of the last turn. Return notes on the change."""
        places = [
            (pieces, at)
            for pieces in turns
            for at, piece in enumerate(pieces)
            if isinstance(piece, bytes)
        ]
        sounds = [piece for pieces in turns for piece in pieces if isinstance(piece, bytes)]
        last = turns[-1]
        if not sounds or (len(sounds) == 1 and isinstance(last[-1], bytes)):
            return []
        if len(sounds) == 1 and places[0][0] is last:
            last.append(last.pop(places[0][1]))
            return [SOUND_LAST]
        for number, (pieces, at) in enumerate(places, 1):
            pieces[at] = f"[Recording {number}]"
        last += [_JOINED.format(count=len(sounds)), bytes(2 * self.rate).join(sounds)]
        return [AS_ONE_RECORDING]

    def _setup(self, instructions: str, fields: Event) -> Event:
        settings = self.settings
        speech = settings.output == "speech"
        voice = {"voiceConfig": {"prebuiltVoiceConfig": {"voiceName": settings.voice}}}
        setup = without_none(
            model=f"models/{settings.target.removeprefix('models/')}",
            generationConfig=without_none(
                responseModalities=["AUDIO" if speech else "TEXT"],
                speechConfig=voice if speech and settings.voice else None,
                maxOutputTokens=settings.max_tokens,
                temperature=settings.temperature,
            ),
            systemInstruction={"parts": [{"text": instructions}]} if instructions else None,
            outputAudioTranscription={} if speech else None,
        )
        return {"setup": merge_nested(setup | fields, settings.extra)}

    def _part(self, piece: LivePiece) -> Event:
        if isinstance(piece, str):
            return {"text": piece}
        mime, data = (_PCM, self.sound(piece)) if isinstance(piece, bytes) else piece
        return {"inlineData": {"mimeType": mime, "data": data}}

    def _inputs(self, piece: LivePiece) -> Iterator[Event]:
        if isinstance(piece, bytes):
            yield from ({"audio": {"mimeType": _PCM, "data": each}} for each in self.slices(piece))
        else:
            part = self._part(piece)
            yield part if isinstance(piece, str) else {"video": part["inlineData"]}


class _GeminiSession(LiveSession):
    """A Gemini Live stream."""

    dialect: GeminiDialect

    def __init__(self, dialect: GeminiDialect, socket: LiveSocket, sink: OutputSink) -> None:
        super().__init__(dialect, socket, sink)
        #: The protocol names no responses, so they are counted.
        self._turn = 0
        self._begun = self._captioned = self._transcribed = self._active = False
        #: Whether the turn was interrupted before the sink knew of it.
        self._unheard = False
        #: Until this time, a transcript belongs to the previous turn.
        self._late_until = 0.0
        #: Whether that turn's transcript may still trail, and whether this one is fully generated.
        self._trailing = self._generated = False

    def send_input(self, given: StreamInput) -> None:
        if self.tick and not self._active:
            self._active = True
            self.socket.put(_START)
        if isinstance(given, AudioChunk):
            self.socket.put(_MEDIA % (b"audio", _PCM.encode(), encode_base64(given.pcm)))
        elif isinstance(given, TimedFrame):
            self.socket.put(_MEDIA % (b"video", JPEG.encode(), encode_base64(given.jpeg)))
        else:
            self.socket.put({"realtimeInput": {"text": given.text}})

    def prompt(self) -> None:
        self._active = False
        self.socket.put(_END)

    def finish(self) -> None:
        if not self.tick:  # it is allowed only with activity detection
            self.socket.put({"realtimeInput": {"audioStreamEnd": True}})

    def handle_event(self, event: Event) -> None:
        self.dialect.check(event)
        if content := event.get("serverContent"):
            self._handle_content(content)
        self.count(event)
        if "goAway" in event:
            self.warning = ", as the server had warned; its connections last about 10 minutes"
            self.note(GOING_AWAY)
        if content and content.get("turnComplete"):
            self._complete_turn(content.get("turnCompleteReason"))

    def _handle_content(self, content: Event) -> None:
        name = f"turn {self._turn}"
        # Beside speech, text would count twice: the transcript has the words.
        written = self.dialect.settings.output == "text"
        seconds, output = 0.0, False
        parts = [] if self._unheard else _parts_in(content)
        for part in parts:
            self._begun = True
            self.idle.clear()
            if sound := part.get("inlineData"):
                seconds += self.play(name, sound["data"], _rate_of(sound)) / _rate_of(sound)
            elif written and part.get("text") and not part.get("thought"):
                output = True
                self.write(name, require_text(part["text"]))
        self._track_stalls(content, name, seconds, output)
        if transcript := content.get("outputTranscription"):
            late = not self._begun and time.monotonic() < self._late_until
            if text := _transcript_in(content):
                self._captioned |= not late
                if not self._unheard:
                    self.sink.caption(f"turn {self._turn - 1}" if late else name, text)
            if transcript.get("finished"):
                self._late_until, self._transcribed, self._trailing = 0.0, not late, False
        if content.get("interrupted"):
            self.sink.interrupt()
            self._unheard = not self._begun
            self.stalls.stop_playing()

    def _track_stalls(self, content: Event, name: str, seconds: float, wrote: bool) -> None:
        """Track stalls until generation ends, after which the server waits for playback."""
        self._generated |= bool(content.get("generationComplete"))
        spoke = _transcript_in(content) and (self._begun or not self._trailing)
        if self._generated:
            self.stalls.clear()
        elif _parts_in(content) or spoke:
            self.stalls.close(PROMPTED)
            self.stalls.advance(name, output=wrote or bool(seconds), seconds=seconds)

    def _complete_turn(self, reason: str | None) -> None:
        if _is_filtered(reason):
            if "INPUT" in str(reason):
                raise ItemError(f"the server refused the input ({reason}).")
            self.note(FILTERED)
        wait = LATE_SECONDS if self._captioned else MISSING_SECONDS
        self._trailing = self._begun and not self._transcribed
        self._late_until = time.monotonic() + (wait if self._trailing else 0)
        self._turn += 1
        self._begun = self._captioned = self._transcribed = self._unheard = self._generated = False
        self.stalls.clear()
        self.responded()


def _parts_in(content: Event) -> list[Event]:
    return list((content.get("modelTurn") or {}).get("parts") or [])


def _transcript_in(content: Event) -> str:
    return require_text((content.get("outputTranscription") or {}).get("text", ""))


def _rate_of(sound: Event) -> int:
    """Return the sample rate in an audio part's MIME type."""
    match = re.fullmatch(r"audio/pcm(?:; ?rate=([1-9]\d{3,5}))?", sound["mimeType"])
    if not match:
        raise ValueError("it is not PCM")
    return int(match[1] or SPEECH_RATE)


def _is_filtered(reason: str | None) -> bool:
    """Return whether a content filter ended the turn. Raise if a server fault did."""
    if reason in _FAULTY:
        raise RetryableError(f"a response ended with the reason {reason}")
    return reason not in _ORDINARY
