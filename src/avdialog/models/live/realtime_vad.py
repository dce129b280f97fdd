"""Turns for a Realtime server whose VAD cannot be turned off."""

import json
from collections.abc import Iterator, Sequence

from avdialog.base.errors import ItemError
from avdialog.models.base import Request
from avdialog.models.live.base import TurnScript
from avdialog.models.live.connection import Event, TurnExchange
from avdialog.models.live.realtime import (
    CREATE_RESPONSE,
    SPEECH_STARTED,
    TRANSCRIPTION,
    RealtimeDialect,
    error_in,
    is_interrupted,
)

BY_VAD = "the server's VAD ended the turn, so the model got only what it took for speech"
SOUND_LAST = "the server answers when a recording ends, so what follows the last one went before it"
#: How long the VAD has to find speech, beyond the length of the recording.
HEARING_SECONDS = 10.0
#: How long to wait for more speech in the same recording, and for a response to no words.
_MORE_SECONDS, _WORDLESS_SECONDS = 0.3, 5.0
#: The longest that `semantic_vad` waits.
_SEMANTIC_MS = 8000

_STOPPED = ("input_audio_buffer.speech_stopped", "input_audio_buffer.committed")
#: Replaces a commit in a script, and means to wait for the VAD. It is not sent.
_AWAIT: Event = {"await": _STOPPED[0]}
_APPEND = "input_audio_buffer.append"


class RealtimeVadDialect(RealtimeDialect):
    """The Realtime protocol for a server whose VAD cannot be turned off.

    Each recording is followed by silence, and the end of the last one starts the response. Audio
    reaches the conversation later than text does, so the VAD must have ended one recording before
    what follows it is sent.
    """

    def script(self, request: Request, speak: bool) -> TurnScript:
        plain = super().script(request, speak)
        _, *messages, _ = plain.fields["messages"]
        ends = [at for at, message in enumerate(messages) if message is _AWAIT]
        if not ends:
            return plain

        def update(respond: bool) -> Event:
            flags = {"create_response": respond, "interrupt_response": True}
            return self.update(plain.texts[0], self.settings.turn_detection() | flags, speak)

        notes, after = [*plain.notes, BY_VAD], messages[ends[-1] + 1 :]
        if any(message["item"]["role"] == "assistant" for message in after):
            return TurnScript([update(False), *messages, CREATE_RESPONSE], plain.texts, notes)
        start = ends[-1]
        while start and messages[start - 1].get("type") == _APPEND:
            start -= 1
        before, last = [*messages[:start], *after], messages[start : ends[-1]]
        first = [update(False), *before, update(True)] if ends[1:] else [update(True), *before]
        if after:
            notes.append(SOUND_LAST)
        return TurnScript([*first, *last], plain.texts, notes)

    def recording(self, pcm: bytes) -> Iterator[Event]:
        silence = self.settings.turn_detection().get("silence_duration_ms", _SEMANTIC_MS)
        yield from self.appends(pcm + bytes(2 * (self.rate * max(1000, silence + 500) // 1000)))
        yield _AWAIT

    async def run_turn(self, exchange: TurnExchange, messages: list[bytes]) -> None:
        marker, step = json.dumps(_AWAIT).encode(), list[bytes]()
        for message in messages:
            if message == marker:
                await self._send_recording(exchange, step, respond=False)
                step = []
            else:
                step.append(message)
        if step[-1] == json.dumps(CREATE_RESPONSE).encode():
            await super().run_turn(exchange, step)
        else:
            await self._send_recording(exchange, step, respond=True)

    def has_heard(self, events: Sequence[Event]) -> bool:
        return any(event.get("type") == SPEECH_STARTED for event in events)

    def check_vad(self, event: Event) -> None:
        """Do nothing, since the VAD is meant to be on."""

    async def _send_recording(
        self, exchange: TurnExchange, messages: list[bytes], *, respond: bool
    ) -> None:
        """Send messages that end in a recording, and wait for its end or for the response to it."""
        exchange.ask(messages)
        seconds = sum(map(len, messages)) * 3 / 4 / (2 * self.rate)
        wait_seconds: float | None = HEARING_SECONDS + seconds
        problem = "the server's VAD found no speech in a recording, so the model cannot hear it."
        while (
            event := await exchange.next(wait_seconds, ended=respond and not problem)
        ) is not None:
            kind = event.get("type")
            if error := error_in(event):
                raise self.refused(error)
            if kind == f"{TRANSCRIPTION}.failed":
                raise self.refused(event.get("error") or {}, what="a recording was not transcribed")
            if kind == "response.created" and not respond:
                raise ItemError("the server answered an earlier recording, though told not to.")
            answered = kind == "response.done" and not is_interrupted(event)
            if kind in (SPEECH_STARTED, "response.created"):
                wait_seconds, problem = None, "the server did not respond."
            elif answered if respond else kind in _STOPPED:
                wait_seconds, problem = _MORE_SECONDS, ""
            elif respond and kind == f"{TRANSCRIPTION}.completed" and _is_wordless(exchange):
                wait_seconds = _WORDLESS_SECONDS
                problem = "the server heard no words in the recording, and did not respond."
        if problem:
            raise ItemError(problem)


def _is_wordless(exchange: TurnExchange) -> bool:
    """Return whether the latest speech has an empty transcript and no response."""
    for event in reversed(exchange.events):
        if event.get("type") in (SPEECH_STARTED, "response.created"):
            blank = not str(exchange.events[-1].get("transcript") or "").strip()
            return blank and event["type"] == SPEECH_STARTED
    return False
