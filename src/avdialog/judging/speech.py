"""Assessors of reply speech that need no judge: ASR transcripts and predicted MOS."""

import asyncio
from collections.abc import Callable, Mapping
from functools import partial

from avdialog.base.errors import UnavailableError
from avdialog.base.writers import digest
from avdialog.judging.assessor import Assessor
from avdialog.judging.case import Response
from avdialog.media.audio import load_sound
from avdialog.media.files import MediaFile
from avdialog.models.asr import Recogniser, open_recogniser, read_recogniser
from avdialog.models.audio.mos import MosPredictor, NoSpeechError, open_predictor, predictor_name
from avdialog.runs.journal import JobSteps, JournalRecord

TRANSCRIPT, MOS = "transcript", "mos"
#: The setting's value that switches a model off.
NONE = "none"
DEFAULT_RECOGNISER = "hf:openai/whisper-small"

#: A function that returns a reply's recordings to assess, by step.
FindRecordings = Callable[[JournalRecord], Mapping[str, str]]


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

    async def line(self, key: str, file: MediaFile, lang: str | None) -> JournalRecord:
        """Transcribe a file, and return a record with the `text` and the model that it is `by`."""
        recogniser = await self.open()
        # "und" is the code for a language that is not known, which the recogniser then detects.
        known = None if lang == "und" else lang
        text = await recogniser.transcribe(await asyncio.to_thread(load_sound, file), known)
        return JournalRecord(key, output={"text": text, "by": self.label})

    async def close(self) -> None:
        recogniser, self._recogniser = self._recogniser, None
        if recogniser:
            await recogniser.close()


class TranscriptAssessor(Assessor):
    """An assessor that transcribes reply speech. Its verdict is `{"heard": {step: text}}`."""

    role = TRANSCRIPT
    listens = True

    def __init__(self, transcriber: Transcriber, recordings: FindRecordings) -> None:
        self._transcriber, self._recordings = transcriber, recordings
        self.label, self.settings = transcriber.label, transcriber.identity
        self._recogniser: Recogniser | None = None

    async def open(self) -> None:
        self._recogniser = await self._transcriber.open()

    def window(self, concurrency: int | None) -> int:
        assert self._recogniser is not None
        self._recogniser.concurrency = concurrency or self._recogniser.concurrency
        return self._recogniser.concurrency

    async def assess(self, subject: Response, steps: JobSteps) -> JournalRecord:
        heard, lang = {}, subject.item.inputs.get("lang") or subject.item.hidden.get("lang")
        for step, name in self._recordings(subject.reply).items():
            hear = partial(self._transcriber.line, subject.item.key, subject.audio.file(name), lang)
            heard[step] = (await steps.do(step, hear)).output["text"]
        return JournalRecord(subject.item.key, output={"heard": heard})

    async def close(self) -> None:
        await self._transcriber.close()


class MosAssessor(Assessor):
    """An assessor that predicts MOS, as `{"mos": {step: score}}`. Silent steps are left out."""

    role = MOS
    listens = True

    def __init__(self, spec: str, recordings: FindRecordings) -> None:
        self._spec, self._recordings = spec, recordings
        self.label = NONE if spec == NONE else predictor_name(spec)
        self.settings = {"predictor": self.label}
        self._predictor: MosPredictor | None = None

    async def open(self) -> None:
        if self._spec == NONE:
            raise UnavailableError("MOS is switched off by --set mos=none.")
        self._predictor = self._predictor or open_predictor(self._spec)

    async def assess(self, subject: Response, steps: JobSteps) -> JournalRecord:
        scores = {}
        for step, name in self._recordings(subject.reply).items():
            score = await asyncio.to_thread(self._predict, subject.audio.file(name))
            if score is not None:
                scores[step] = score
        return JournalRecord(subject.item.key, output={"mos": scores})

    def _predict(self, file: MediaFile) -> float | None:
        assert self._predictor is not None
        try:
            return self._predictor.predict(load_sound(file))
        except NoSpeechError:
            return None
