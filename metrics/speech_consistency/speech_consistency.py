import asyncio
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from avdialog.base.concurrency import run_sync
from avdialog.base.errors import InputError, ItemError
from avdialog.base.labels import UNDETERMINED
from avdialog.benchmarks.multi.scoring.diagnostics import FinishedDialogue
from avdialog.data.items import Item
from avdialog.judging.speech import TRANSCRIPT, Transcriber
from avdialog.media.files import MediaFile
from avdialog.metrics import audio, base, multi
from avdialog.protocols.dialogue.turns import DialogueTurn, turn_step
from avdialog.scoring.replies import extract_answer

_AUDIO = (".wav", ".mp3", ".flac", ".ogg", ".opus", ".m4a", ".aac", ".webm")


@dataclass
class _Reply:
    item: Item
    text: str
    heard: str | None = None
    file: MediaFile | None = None
    error: str | None = None


class SpeechConsistency(base.JsonMetric):
    """WER, or CER for Chinese, of what a recogniser heard against the model's own text."""

    INPUTS = """
    Args:
        predictions: what was heard or, with `recogniser`, the audio; None is a missing one.
        references: the model's text, or {"text", "lang", "group_id"}.
        lang: the language of the references that name none.
        recogniser: such as "hf:openai/whisper-small".
    """
    KEYWORDS = ("lang", "recogniser")

    def encode(self, prediction: Any) -> Any:
        return audio.encode_clips(prediction)

    def measure(self, predictions: list[Any], references: list[Any], settings: Any) -> Any:
        spec = settings.get("recogniser")
        transcriber = Transcriber(os.fspath(spec)) if spec else None
        written = [each if isinstance(each, dict) else {"text": each} for each in references]
        items = multi.dialogue_items(written, lang=settings.get("lang"))
        rows = zip(items, written, predictions, strict=True)
        replies = base.map_inputs("row", lambda row: _reply(*row, is_audio=bool(spec)), rows)
        if transcriber:
            run_sync(_hear(transcriber, [reply for reply in replies if reply.file]))
        talks = [
            FinishedDialogue(
                reply.item, [DialogueTurn("", "", reply.text)], "", {turn_step(1): reply.heard}, {}
            )
            for reply in replies
            if reply.heard is not None
        ]
        errors = [f"row {n}: {reply.error}" for n, reply in enumerate(replies) if reply.error]
        return multi.per_language(multi.speech_by_language(talks, TRANSCRIPT)) | {
            "recogniser": transcriber.label if transcriber else None,
            "heard": [reply.heard for reply in replies],
            "missing": predictions.count(None),
            "failed": len(errors),
            "errors": errors,
        }


def _reply(item: Item, reference: dict[str, Any], prediction: Any, *, is_audio: bool) -> _Reply:
    text = reference.get("text")
    if not isinstance(text, str) or text.startswith('{"key": '):
        raise InputError("its reference has no text.", "give the text that the model wrote.")
    if item.hidden["lang"] == UNDETERMINED and not reference.get("lang"):
        raise InputError("it has no language.", 'add lang="en", or a "lang" to its reference.')
    if isinstance(prediction, list):
        raise InputError("its prediction is a list.", 'give a row for each turn, with "group_id".')
    text = extract_answer(text).text
    if prediction is None:
        return _Reply(item, text)
    if is_audio:
        return _Reply(item, text, file=audio.clip_file(prediction))
    if not isinstance(prediction, str) or prediction.lower().endswith(_AUDIO):
        raise InputError(
            "its prediction is audio.",
            'name a recogniser, as in recogniser="hf:openai/whisper-small".',
        )
    return _Reply(item, text, prediction)


async def _hear(transcriber: Transcriber, replies: Sequence[_Reply]) -> None:
    async def work() -> None:
        for reply in waiting:
            assert reply.file is not None
            try:
                record = await transcriber.transcribe(
                    reply.item.key, reply.file, reply.item.hidden["lang"]
                )
                reply.heard = record.output["text"]
            except ItemError as error:  # the other transcripts may have been paid for
                reply.error = str(error)

    waiting = iter(replies)
    try:
        recogniser = await transcriber.open()
        await asyncio.gather(*(work() for _ in range(recogniser.concurrency)))
    finally:
        await transcriber.close()
