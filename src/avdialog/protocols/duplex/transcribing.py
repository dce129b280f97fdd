"""Words for speech that came without any."""

import asyncio
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from avdialog.judging.speech import Transcriber
from avdialog.media.files import MediaFile
from avdialog.media.wav import parse_wav
from avdialog.models.spoken import pcm_wav
from avdialog.protocols.duplex.words import share, split_words
from avdialog.runs.steps import Steps

#: Utterances closer than this are transcribed together, with this margin for soft sounds.
_MERGE_GAP, _MARGIN = 0.5, 0.2


async def transcribed(
    output: Mapping[str, Any],
    wordless: Sequence[int],
    speech: MediaFile,
    transcriber: Transcriber,
    steps: Steps,
) -> dict[str, Any]:
    """Return a stream's output with ASR text for the utterances at the indices `wordless`."""
    utterances = [dict(each) for each in output["utterances"]]
    groups: list[list[dict[str, Any]]] = []
    for each in (utterances[number] for number in wordless):
        if not groups or each["start"] - groups[-1][-1]["end"] >= _MERGE_GAP:
            groups.append([])
        groups[-1].append(each)
    wav, item = parse_wav(await asyncio.to_thread(speech.read)), steps.job.item
    notes = dict.fromkeys(output.get("notes", ()))
    for number, group in enumerate(groups, 1):
        times = max(0, group[0]["start"] - _MARGIN), group[-1]["end"] + _MARGIN
        first, stop = (2 * round(time * wav.rate) for time in times)
        clip = MediaFile(speech.name, pcm_wav(wav.body[first:stop], wav.rate))
        transcribe = partial(transcriber.line, item.key, clip, item.inputs.get("lang"))
        transcript = (await steps.do(f"transcript-{number}", transcribe)).output
        texts = share(
            split_words(transcript["text"]), [each["end"] - each["start"] for each in group]
        )
        for each, text in zip(group, texts, strict=True):
            each["text"] = text
        notes[f"speech came without a transcript, and {transcript['by']} wrote its text"] = None
    return {**output, "utterances": utterances, "notes": list(notes)}
