"""Assessors of reply speech that need no judge: ASR transcripts and predicted MOS."""

import asyncio
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import Any

from avdialog.base.errors import UnavailableError
from avdialog.base.labels import UNDETERMINED
from avdialog.base.writers import digest
from avdialog.data.items import Item
from avdialog.judging.assessor import NONE, Assessor
from avdialog.judging.response import Response
from avdialog.media.audio import load_sound
from avdialog.media.files import MediaFile
from avdialog.models.asr.base import Recogniser
from avdialog.models.audio.mos import MosPredictor, NoSpeechError, open_predictor, predictor_name
from avdialog.models.registry import open_recogniser, read_recogniser
from avdialog.runs.journal import JobSteps, JournalRecord
from avdialog.runs.outputs import Output, submitted

TRANSCRIPT, MOS = "transcript", "mos"
DEFAULT_RECOGNISER = "hf:openai/whisper-small"

#: A function that returns a reply's recordings to assess, by step.
FindRecordings = Callable[[JournalRecord], Mapping[str, str]]


def language_of(item: Item) -> str | None:
    """Return an item's language. A metric's reference has it, though it has no inputs."""
    return item.inputs.get("lang") or item.hidden.get("lang")


class Transcriber:
    """An ASR model that is loaded on first use."""

    def __init__(self, spec: str) -> None:
        self._settings = None if spec == NONE else read_recogniser(spec)
        self.identity = self._settings.identity() if self._settings else {"model": NONE}
        self.label = self.identity["model"]
        if self._settings and spec != self.label:  # a file, which may say more
            self.label += f"#{digest(self.identity)[:8]}"
        self.concurrency: int | None = None
        self._recogniser: Recogniser | None = None

    async def open(self) -> Recogniser:
        if self._settings is None:
            raise UnavailableError(
                "there is reply speech, and --set recogniser=none leaves it unheard.",
                f"name a recogniser, such as {DEFAULT_RECOGNISER}.",
            )
        if self._recogniser is None:
            self._recogniser = open_recogniser(self._settings)
            self._recogniser.concurrency = self.concurrency or self._recogniser.concurrency
            await self._recogniser.check()
        return self._recogniser

    async def transcribe(self, key: str, file: MediaFile, lang: str | None) -> JournalRecord:
        """Transcribe a file, and return a record with the `text` and the model that it is `by`."""
        recogniser = await self.open()
        known = None if lang == UNDETERMINED else lang  # which the recogniser then detects
        text = await recogniser.transcribe(await asyncio.to_thread(load_sound, file), known)
        return JournalRecord(key, output={"text": text, "by": self.label})

    async def close(self) -> None:
        recogniser, self._recogniser = self._recogniser, None
        if recogniser:
            await recogniser.close()


class TranscriptVerdict(Output):
    """The words of a reply's recordings, by step."""

    heard: dict[str, str] = submitted()


class MosVerdict(Output):
    """The predicted MOS of a reply's recordings, by step. Silent ones are left out."""

    mos: dict[str, float] = submitted()


class SpeechAssessor(Assessor):
    """An assessor of those recordings of a reply that `find_recordings` names."""

    listens = True
    uses_answers = False

    def __init__(self, find_recordings: FindRecordings) -> None:
        self.find_recordings = find_recordings

    def applies_to(self, response: Response) -> bool:
        return bool(self.find_recordings(response.reply))


class TranscriptAssessor(SpeechAssessor):
    """An assessor that transcribes reply speech."""

    role = TRANSCRIPT
    Output = TranscriptVerdict
    _recogniser: Recogniser

    def __init__(
        self, find_recordings: FindRecordings, transcriber: Callable[[], Transcriber]
    ) -> None:
        """`transcriber` returns the one that the protocol uses, so that its model loads once."""
        super().__init__(find_recordings)
        self._transcriber = transcriber

    @cached_property
    def identity(self) -> Mapping[str, Any]:
        return self._transcriber().identity

    @property
    def label(self) -> str:
        return self._transcriber().label

    async def open(self) -> None:
        self._recogniser = await self._transcriber().open()

    def window(self, concurrency: int | None) -> int:
        self._recogniser.concurrency = concurrency or self._recogniser.concurrency
        return self._recogniser.concurrency

    async def assess(self, response: Response, steps: JobSteps) -> JournalRecord:
        item, heard = response.item, {}
        lang = language_of(item)
        for step, name in self.find_recordings(response.reply).items():
            file = response.run_audio.file(name)
            transcribe = partial(self._transcriber().transcribe, item.key, file, lang)
            heard[step] = (await steps.do(step, transcribe)).output["text"]
        return JournalRecord(item.key, output={"heard": heard})

    async def close(self) -> None:
        await self._transcriber().close()


class MosAssessor(SpeechAssessor):
    """An assessor that predicts MOS, with the model that the setting `mos` names."""

    role = MOS
    Output = MosVerdict
    _predictor: MosPredictor | None = None

    @cached_property
    def identity(self) -> Mapping[str, Any]:
        return {"predictor": self.label}

    @property
    def label(self) -> str:
        return NONE if self.settings.mos == NONE else predictor_name(self.settings.mos)

    async def open(self) -> None:
        if self.settings.mos == NONE:
            raise UnavailableError("MOS is switched off by --set mos=none.")
        self._predictor = self._predictor or open_predictor(self.settings.mos)

    async def assess(self, response: Response, steps: JobSteps) -> JournalRecord:
        scores = {}
        for step, name in self.find_recordings(response.reply).items():
            score = await asyncio.to_thread(self._predict, response.run_audio.file(name))
            if score is not None:
                scores[step] = score
        return JournalRecord(response.item.key, output={"mos": scores})

    def _predict(self, file: MediaFile) -> float | None:
        assert self._predictor is not None
        try:
            return self._predictor.predict(load_sound(file))
        except NoSpeechError:
            return None
