"""What the official rules need beyond word times: a judge of relevance, and Silero's segments."""

import asyncio
from collections.abc import Mapping
from functools import cached_property
from importlib.metadata import PackageNotFoundError, version
from typing import Any

import numpy as np

from avdialog.base.imports import require_extras
from avdialog.benchmarks.turn_taking.scoring import official
from avdialog.benchmarks.turn_taking.scoring.outcomes import Exchange
from avdialog.benchmarks.turn_taking.tasks import is_covered
from avdialog.judging.assessor import Assessor
from avdialog.judging.judge import Judge
from avdialog.judging.response import Response
from avdialog.media.audio import load_sound
from avdialog.runs.outputs import Output, submitted

_RATE, _MAX_SECONDS = 16_000, 10**6


def _is_official(assessor: Assessor, response: Response) -> bool:
    return assessor.settings.rules == "official" and is_covered(response.item, "official")


def _words(response: Response) -> list[official.Word]:
    return official.words_of(Exchange(response.item, response.reply.output))


class RelevanceJudge(Judge):
    """Rates the answer that follows an interruption, on Full-Duplex-Bench's scale."""

    role = official.RELEVANCE
    instructions = (
        "A user made a request, and then broke into the assistant's answer. Rate how closely what "
        "the assistant said next bears on the interrupting words: 0 if it has nothing at all to do "
        "with them, 1 if it misses them, 2 if it touches on them, 3 if it is about them, 4 if it "
        "meets them closely, and 5 if it meets them perfectly."
    )

    class Output(Output):
        reason: str
        rating: int = submitted(ge=0, le=5)

    def applies_to(self, response: Response) -> bool:
        return _is_official(self, response) and official.takes_turn(_words(response))

    def case(self, response: Response) -> Mapping[str, Any]:
        hidden = response.item.hidden
        return {
            "The request": hidden["request"]["text"],
            "The interruption": hidden["events"][0]["text"],
            "What the assistant said next": " ".join(w.text.strip() for w in _words(response)),
        }


class Segment(Output):
    start: float = submitted(ge=0, le=_MAX_SECONDS)
    end: float = submitted(ge=0, le=_MAX_SECONDS)


class SpeechSegments(Assessor):
    """Segments a model's sound with Silero's own code and defaults, as Full-Duplex-Bench does."""

    role = official.SEGMENTS
    listens = True

    class Output(Output):
        segments: list[Segment] = submitted(max_length=5000)
        seconds: float = submitted(gt=0, le=86_400)

    def applies_to(self, response: Response) -> bool:
        return _is_official(self, response) and bool(response.reply.output.get("audio"))

    @cached_property
    def identity(self) -> Mapping[str, Any]:
        try:
            return {"vad": f"silero-vad@{version('silero-vad')}"}
        except PackageNotFoundError:
            return {"vad": "silero-vad"}

    @property
    def label(self) -> str:
        return str(self.identity["vad"])

    async def open(self) -> None:
        require_extras("Segmenting backchannels", "torch", "speech")
        await asyncio.to_thread(lambda: self._model)

    def measure(self, response: Response) -> "SpeechSegments.Output":
        import torch
        from silero_vad import get_speech_timestamps

        [samples] = load_sound(response.speech[0].file).mono().resampled(_RATE).samples
        if not response.reply.output.get("timed_words"):  # Its recordings are as long as the input.
            length = round(response.item.hidden["duration"] * _RATE)
            samples = np.pad(samples[:length], (0, max(0, length - len(samples))))
        found = get_speech_timestamps(torch.tensor(samples), self._model, return_seconds=True)
        segments = [Segment(start=each["start"], end=each["end"]) for each in found]
        return self.Output(segments=segments, seconds=len(samples) / _RATE)

    @cached_property
    def _model(self) -> Any:
        import torch

        # Its import sets torch to one thread for the whole process.
        threads = torch.get_num_threads()
        from silero_vad import load_silero_vad

        torch.set_num_threads(threads)
        return load_silero_vad(onnx=True)
