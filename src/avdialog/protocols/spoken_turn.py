"""One request whose reply is wanted in speech as well as in text."""

from dataclasses import replace
from functools import partial

from avdialog.judging.speech import Transcriber
from avdialog.models.turn import Request, texts_of
from avdialog.protocols import Protocol, Rehearsal, Sitting
from avdialog.protocols.single_turn import ask
from avdialog.runs.jobs import Job
from avdialog.runs.journal import Line
from avdialog.runs.own_answers import own_line
from avdialog.runs.steps import Steps

#: A reply of typical length, for cost estimates.
_TYPICAL_REPLY = "word " * 25


class SpokenTurn(Protocol):
    """The protocol that sends one request, and asks for the reply in speech as well as text.

    The output has `text`, perhaps `audio`, and `spoken`, which says that the model speaks.
    """

    def __init__(self, transcriber: Transcriber) -> None:
        self._transcriber = transcriber

    async def open(self, concurrency: int | None) -> None:
        self._transcriber.concurrency = concurrency

    async def play(self, job: Job, sitting: Sitting) -> Line:
        steps, lang = Steps(sitting.journal, job), job.item.inputs["lang"]
        request = replace(sitting.request(job), speak=True, lang=lang)
        reply = steps.stored("reply") or steps.keep("reply", await ask(job, request, sitting))
        reply = own_line(reply, texts_of(request.messages))
        audio = reply.output.get("audio")
        output = {**reply.output, "spoken": sitting.model.speaks or bool(audio)}
        if audio and not output["text"].strip():
            transcribe = partial(
                self._transcriber.line, job.item.key, sitting.audio.file(audio), lang
            )
            transcript = (await steps.do("transcript", transcribe)).output
            note = f"the reply was speech alone, and {transcript['by']} wrote its text"
            output |= {"text": transcript["text"], "notes": [*output.get("notes", ()), note]}
        return Line(job.item.key, status=reply.status, output=output)

    def rehearse(self, job: Job, request: Request) -> Rehearsal:
        output = {"text": _TYPICAL_REPLY, "audio": "audio/not/yet.wav", "spoken": True}
        exchange = replace(request, speak=True), _TYPICAL_REPLY
        return Rehearsal([exchange], Line(job.item.key, output=output))

    async def close(self) -> None:
        await self._transcriber.close()
