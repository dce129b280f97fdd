"""Stream transcripts: spreads words over time, and runs ASR on speech that came without text."""

import asyncio
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

from avdialog.base.unicode_scripts import CJK
from avdialog.judging.speech import Transcriber
from avdialog.media.files import MediaFile
from avdialog.media.sound import pcm_wav
from avdialog.media.wav import parse_wav
from avdialog.models.base import TimedText
from avdialog.runs.journal import JobSteps

# Chinese and Japanese have no spaces, so each of their characters counts as a word.
_WORD = re.compile(rf"(?:[{CJK}][^\w\s]*|[^\s{CJK}]+)\s*")

#: Utterances closer than this are transcribed together, with this margin for soft sounds.
_MERGE_GAP, _MARGIN = 0.5, 0.2


def split_words(text: str) -> list[str]:
    """Split text into words, each with the space that follows it.

    >>> split_words(" Two, 三个。")
    ['Two, ', '三', '个。']
    """
    return _WORD.findall(text)


def distribute_words(words: Sequence[str], lengths: Sequence[float]) -> list[str]:
    """Divide words into one text for each length, in proportion to the lengths.

    >>> distribute_words(split_words("a b c d"), [3, 1])
    ['a b c', 'd']
    """
    total = sum(lengths) or 1
    cuts = [int(len(words) * upto / total + 0.5) for upto in accumulate(lengths[:-1], initial=0)]
    return ["".join(words[a:b]).strip() for a, b in pairwise([*cuts, len(words)])]


def timed_words(transcript: Sequence[Mapping[str, Any]]) -> list[TimedText]:
    """Time each word of a transcript at its end, assuming a line's words are evenly spread."""

    def timed() -> Iterator[TimedText]:
        for line in transcript:
            words = split_words(f"{line['text']} ")
            for number, word in enumerate(words, 1):
                spoken = (line["end"] - line["start"]) * number / len(words)
                yield TimedText(round(line["start"] + spoken, 6), word)

    return sorted(timed(), key=lambda each: each.time)


async def transcribe_utterances(
    output: Mapping[str, Any],
    wordless: Sequence[int],
    speech: MediaFile,
    transcriber: Transcriber,
    steps: JobSteps,
) -> dict[str, Any]:
    """Return a stream's output with ASR text for the utterances at the indices `wordless`."""
    utterances = [dict(utterance) for utterance in output["utterances"]]
    groups: list[list[dict[str, Any]]] = []
    for utterance in (utterances[number] for number in wordless):
        if not groups or utterance["start"] - groups[-1][-1]["end"] >= _MERGE_GAP:
            groups.append([])
        groups[-1].append(utterance)
    wav, item = parse_wav(await asyncio.to_thread(speech.read)), steps.job.item
    notes = dict.fromkeys(output.get("notes", ()))
    for number, group in enumerate(groups, 1):
        times = max(0, group[0]["start"] - _MARGIN), group[-1]["end"] + _MARGIN
        first, stop = (2 * round(time * wav.rate) for time in times)
        clip = MediaFile(speech.name, pcm_wav(wav.body[first:stop], wav.rate))
        transcribe = partial(transcriber.transcribe, item.key, clip, item.inputs.get("lang"))
        transcript = (await steps.do(f"transcript-{number}", transcribe)).output
        lengths = [utterance["end"] - utterance["start"] for utterance in group]
        texts = distribute_words(split_words(transcript["text"]), lengths)
        for utterance, text in zip(group, texts, strict=True):
            utterance["text"] = text
        notes[f"speech came without a transcript, and {transcript['by']} wrote its text"] = None
    return {**output, "utterances": utterances, "notes": list(notes)}
