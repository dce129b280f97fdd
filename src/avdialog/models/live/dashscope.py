"""DashScope's dialect of Realtime, for Qwen's omni models."""

import json

from avdialog.base.errors import ItemError
from avdialog.base.mappings import without_none
from avdialog.models.base import AudioChunk, OutputSink, Request, StreamInput, TimedText
from avdialog.models.live.base import LivePiece, LiveSession, TurnScript
from avdialog.models.live.connection import Event, LiveSocket
from avdialog.models.live.realtime import RealtimeDialect, RealtimeSession

AS_INSTRUCTIONS = (
    "DashScope's realtime input is sound and pictures, so the text went as instructions"
)
AS_ONE_TURN = "DashScope takes no history, so the user's turns went as one recording"
_EARLIER = (
    "The recording holds all of the user's turns so far, with a pause after each. You have replied "
    "to all but the last, as above. Reply to the last one only."
)
PADDED = "DashScope's realtime input needs sound, so silence was added"
_NEEDS_SOUND = "DashScope's realtime models take pictures only along with sound, and no text."


class DashScopeDialect(RealtimeDialect):
    """DashScope's variant of the Realtime protocol, whose input is only audio and images."""

    rate = 16_000

    def fields(self, instructions: str, detection: Event | None, speak: bool) -> Event:
        settings = self.settings
        fields = without_none(
            modalities=["text", "audio"] if speak else ["text"],
            voice=settings.voice,
            instructions=instructions or None,
            input_audio_format="pcm16",
            output_audio_format="pcm16",
            max_tokens=settings.max_tokens,
            temperature=settings.temperature,
        )
        return {**fields, "input_audio_transcription": None, "turn_detection": detection}

    def session(self, socket: LiveSocket, sink: OutputSink) -> LiveSession:
        return _DashScopeSession(self, socket, sink)

    def script(self, request: Request, speak: bool) -> TurnScript:
        instructions, turns = self.turns(request)
        replies = [turn for turn in turns if turn.role == "assistant"]
        pieces: list[LivePiece] = []
        for turn in turns:
            if turn.role == "assistant":
                words = "".join(part for part in turn.parts if isinstance(part, str))
                pieces += [f"You replied: {json.dumps(words, ensure_ascii=False)}"]
                pieces += [bytes(2 * self.rate)]
            else:
                pieces += self.pieces(turn)
        if replies:
            pieces.append(_EARLIER)
        texts = [piece for piece in pieces if isinstance(piece, str)]
        images = [piece[1] for piece in pieces if isinstance(piece, tuple)]
        heard = b"".join(piece for piece in pieces if isinstance(piece, bytes))
        shares = max(1, len(images))
        pcm = heard.ljust(2 * self.rate * shares // 10 if heard else 2 * self.rate * shares, b"\0")
        # Frames are evenly spaced in a video, so each goes in the middle of its share of the sound.
        cuts = [2 * ((2 * n + 1) * len(pcm) // (4 * shares)) for n in range(len(images))]
        instructions = "\n".join(filter(None, (instructions, *texts)))
        messages = [self.update(instructions, None, speak)]
        for start, end, blob in zip([0, *cuts], [*cuts, len(pcm)], [*images, None], strict=True):
            messages += self.appends(pcm[start:end])
            if blob:
                messages.append({"type": "input_image_buffer.append", "image": blob})
        messages += [{"type": "input_audio_buffer.commit"}, {"type": "response.create"}]
        notes = []
        if texts:
            notes.append(AS_INSTRUCTIONS)
        if len(pcm) > len(heard):
            notes.append(PADDED)
        if replies:
            notes.append(AS_ONE_TURN)
        return TurnScript(messages, [instructions], notes)


class _DashScopeSession(RealtimeSession):
    """A DashScope stream, which holds frames back until audio has been sent."""

    def __init__(self, dialect: RealtimeDialect, socket: LiveSocket, sink: OutputSink) -> None:
        super().__init__(dialect, socket, sink)
        #: Frames wait here for sound, since the server refuses one that comes before any.
        self._waiting: list[str] = []
        self._has_audio = False

    def send_input(self, given: StreamInput) -> None:
        if isinstance(given, TimedText):
            raise ItemError(_NEEDS_SOUND)
        super().send_input(given)
        self._has_audio |= isinstance(given, AudioChunk)
        while self._has_audio and self._waiting:
            self.put({"type": "input_image_buffer.append", "image": self._waiting.pop(0)})

    def show(self, jpeg: str) -> None:
        self._waiting.append(jpeg)

    def prompt(self) -> None:
        super().prompt()
        self._has_audio = False  # the commit has emptied the buffer

    def finish(self) -> None:
        if len(self._waiting) > 1:
            raise ItemError(_NEEDS_SOUND)

    def truncate(self, name: str, milliseconds: int) -> None:
        """Do nothing, since DashScope has no truncate message."""
