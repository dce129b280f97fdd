"""Voice activity detection (VAD) with Silero VAD."""

from collections import deque
from collections.abc import Iterable, Iterator
from importlib.metadata import version
from typing import Any

import numpy as np

from avdialog.base.errors import ItemError, UnavailableError, first_line
from avdialog.base.imports import package_folder, pip_command, require_modules
from avdialog.media.sound import Samples

RATE = 16_000
#: Start and end, in seconds.
Span = tuple[float, float]

_FRAME, _CONTEXT = 512, 64
_BLOCK = 256 * _FRAME
# Silero misses quiet speech, so each block's loud frames are raised to this level.
_LEVEL, _MAX_GAIN = 0.1, 100.0
# Speech goes on until its probability is this far below the threshold, as in Silero's own code.
_HYSTERESIS = 0.15
# The network needs about a frame to notice an onset.
_LEAD = _FRAME

#: The length of a frame of a stream.
FRAME_SECONDS = _FRAME / RATE
# Silero takes babble for speech, so in a stream speech must also be 9 dB above the background,
# which is the level that a tenth of the last 8 s stayed under.
_ABOVE_BACKGROUND, _BACKGROUND_SHARE, _RECENT_FRAMES = 10 ** (9 / 20), 0.1, 250
_NO_STATE = np.zeros((1, 1, 128), np.float32)


class SileroVad:
    """The Silero VAD model, which `__init__` loads. It is thread-safe."""

    def __init__(
        self, threshold: float = 0.5, *, min_speech_s: float = 0.15, min_silence_s: float = 0.1
    ) -> None:
        require_modules("speech", "Voice activity detection", "silero_vad", "onnxruntime")
        import onnxruntime  # type: ignore[import-untyped, unused-ignore]

        self._threshold = threshold
        self._min_speech, self._min_silence = min_speech_s * RATE, min_silence_s * RATE
        # Importing the package would set torch to one thread for the whole process.
        folder = package_folder("silero_vad")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        try:
            self._session = onnxruntime.InferenceSession(
                folder / "data" / "silero_vad_16k_sequence.onnx",
                options,
                providers=["CPUExecutionProvider"],
            )
        except Exception as error:  # ONNX Runtime's errors share no narrower type
            raise UnavailableError(
                f"Silero VAD cannot be loaded ({first_line(error)}).",
                f"run `{pip_command('--upgrade', 'silero-vad')}`.",
            ) from error
        self.name = f"silero-vad {version('silero-vad')}"

    def spans(self, pieces: Iterable[Samples]) -> list[Span]:
        """Return the speech spans in consecutive mono pieces at `RATE`, of whatever sizes."""
        spans: list[list[int]] = []
        at, speaking = 0, False
        for probability, size in self._frames(pieces):
            speaking = self.is_speech(probability, speaking)
            if speaking and spans and at - spans[-1][1] < max(self._min_silence, _LEAD + 1):
                spans[-1][1] = at + size
            elif speaking:
                spans.append([at, at + size])
            at += size
        return [
            (max(0, start - _LEAD) / RATE, end / RATE)
            for start, end in spans
            if end - start >= self._min_speech
        ]

    def is_speech(self, probability: float, was_speech: bool) -> bool:
        """Return whether a frame is speech, given whether the one before it was."""
        end_threshold = max(self._threshold - _HYSTERESIS, self._threshold / 2)
        return probability >= (end_threshold if was_speech else self._threshold)

    def probabilities(self, frames: Samples, loud: float, state: Any) -> tuple[list[float], Any]:
        """Return each frame's probability of speech, and the network's state after them.

        `loud` is the level of the loud frames nearby. `state` is None at the start.
        """
        hidden, cell = state or (_NO_STATE, _NO_STATE)
        gain = max(1.0, _LEVEL / max(loud, _LEVEL / _MAX_GAIN))
        probabilities, *state = self._session.run(
            ["speech_probs", "hn", "cn"],
            {"input": (frames * gain).clip(-1, 1).astype(np.float32), "h": hidden, "c": cell},
        )
        return probabilities.ravel().tolist(), state

    def _frames(self, pieces: Iterable[Samples]) -> Iterator[tuple[float, int]]:
        """Yield each frame's probability of speech, and its number of samples."""
        state = None
        before = np.zeros(_CONTEXT, np.float32)
        for block in _blocks(pieces):
            if not np.isfinite(block).all():
                raise ItemError("some samples of the recording are not numbers.")
            padded = np.concatenate([before, block, np.zeros(-len(block) % _FRAME, np.float32)])
            before = padded[-_CONTEXT:]
            frames = np.lib.stride_tricks.sliding_window_view(padded, _CONTEXT + _FRAME)[::_FRAME]
            loud = float(np.quantile(frames.std(axis=1), 0.95))
            probabilities, state = self.probabilities(frames, loud, state)
            for index, probability in enumerate(probabilities):
                yield probability, min(_FRAME, len(block) - index * _FRAME)


class VadStream:
    """VAD on one live stream, from past sound only. It is quick enough for an event loop."""

    def __init__(self, vad: SileroVad) -> None:
        self._vad = vad
        self._held = np.zeros(_CONTEXT, np.float32)
        self._state: Any = None
        self._levels: deque[float] = deque(maxlen=_RECENT_FRAMES)
        self._is_speech = False

    def feed(self, samples: Samples) -> Iterator[tuple[Samples, bool]]:
        """Add mono samples at `RATE`. Yield each frame they complete, and whether it is speech."""
        self._held = np.concatenate([self._held, samples], dtype=np.float32)
        while len(self._held) >= _CONTEXT + _FRAME:
            frame, self._held = self._held[: _CONTEXT + _FRAME], self._held[_FRAME:]
            self._levels.append(level := float(frame.std()))
            levels = sorted(self._levels)
            (probability,), self._state = self._vad.probabilities(
                frame[None], levels[-1], self._state
            )
            self._is_speech = self._vad.is_speech(probability, self._is_speech)
            background = levels[int(_BACKGROUND_SHARE * len(levels))]
            yield frame[_CONTEXT:], self._is_speech and level > _ABOVE_BACKGROUND * background


def _blocks(pieces: Iterable[Samples]) -> Iterator[Samples]:
    held = np.zeros(0, np.float32)
    for piece in pieces:
        held = np.concatenate([held, piece], dtype=np.float32)
        while len(held) >= _BLOCK:
            yield held[:_BLOCK]
            held = held[_BLOCK:]
    if len(held):
        yield held
