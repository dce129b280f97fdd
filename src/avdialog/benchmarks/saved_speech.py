"""Transcribing the saved replies that are speech alone, as a run does when they arrive."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from avdialog.base.cache import ResponseCache
from avdialog.base.concurrency import run_sync, run_workers
from avdialog.base.errors import InputError, ItemError
from avdialog.base.progress import progress
from avdialog.base.writers import digest
from avdialog.benchmarks.predictions import UNHEARD, Predictions
from avdialog.data.items import Item
from avdialog.judging.speech import Transcriber, language_of
from avdialog.media.files import MediaFile
from avdialog.protocols.single_turn import speech_alone_note
from avdialog.runs.journal import JournalRecord


def transcribe_replies(
    replies: Predictions, items: Mapping[str, Item], settings: Any
) -> Predictions:
    """Return the replies with a text for each. Transcripts are cached, so none is paid twice."""
    sounds = {
        name: (items[record.key], replies.audio[name])
        for record in replies.records
        for name in _unheard(record.output)
    }
    if not sounds:
        return replies
    transcriber = Transcriber(settings.recogniser)
    texts = run_sync(_transcribe(transcriber, sounds))
    records = [_with_text(record, texts, transcriber.label) for record in replies.records]
    conditions = dict(replies.conditions)
    # A dialogue's turns name their recogniser themselves.
    if any("turns" not in r.output and any(_unheard(r.output)) for r in replies.records):
        conditions["recogniser"] = transcriber.label
    return Predictions(records, replies.audio, conditions)


def _unheard(output: Mapping[str, Any]) -> Iterator[str]:
    if output.get("audio") and output.get("text", "") is None:
        yield output["audio"]
    yield from (t["reply_audio"] for t in output.get("turns", ()) if t["transcribed"] == UNHEARD)


def _with_text(record: JournalRecord, texts: Mapping[str, str], by: str) -> JournalRecord:
    output = dict(record.output)
    if not any(_unheard(output)):
        return record
    if "turns" in output:
        output["turns"] = [
            turn | {"reply": texts[turn["reply_audio"]], "transcribed": by}
            if turn["transcribed"] == UNHEARD
            else turn
            for turn in output["turns"]
        ]
    else:
        output |= {"text": texts[output["audio"]], "notes": [speech_alone_note(by)]}
    return replace(record, output=output)


async def _transcribe(
    transcriber: Transcriber, sounds: Mapping[str, tuple[Item, MediaFile]]
) -> dict[str, str]:
    cache, failures = ResponseCache(), []
    keys = {
        name: digest(["reply", file.content_hash(), transcriber.identity, language_of(item)])
        for name, (item, file) in sounds.items()
    }
    texts = {name: kept["text"] for name, key in keys.items() if (kept := cache.get(key))}
    waiting = [name for name in sounds if name not in texts]
    if not waiting:
        return texts
    try:
        workers = (await transcriber.open()).concurrency
        with progress("Transcribing", len(waiting)) as advance:

            async def work(name: str) -> None:
                item, file = sounds[name]
                try:
                    record = await transcriber.transcribe(item.key, file, language_of(item))
                    texts[name] = record.output["text"]
                    cache.put(keys[name], {"text": texts[name]})
                except ItemError as error:
                    failures.append(f"{item.key}: {error}")
                advance(name in texts)

            await run_workers(work, waiting, workers)
    finally:
        await transcriber.close()
    if failures:
        raise InputError(
            f"{len(failures)} of {len(sounds)} recordings could not be transcribed. {failures[0]}",
            "score again, which asks only for what is left.",
        )
    return texts
