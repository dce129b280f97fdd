"""Transcribing the lines on which a suite's answers depend, from its rendered media."""

import asyncio
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial

import numpy as np

from avdialog.base.errors import InputError, ItemError, MediaError
from avdialog.base.progress import progress
from avdialog.benchmarks.base import Benchmark
from avdialog.benchmarks.builders.suite import DecisiveLine
from avdialog.catalog.default_suite import suite_class
from avdialog.data.dataset import RECORDINGS, DataProblem, Dataset, kind_of_name
from avdialog.data.items import Item
from avdialog.judging.speech import Transcriber
from avdialog.media.audio import load_sound
from avdialog.media.files import MediaFile
from avdialog.media.sound import Sound
from avdialog.media.video import load_soundtrack
from avdialog.scoring.text_metrics import WordErrors, missing_phrases, word_errors

#: In percent: the most words that may be wrong, and the fewest decisive ones that must be heard.
MAX_WORD_ERRORS, MIN_DECISIVE = 2, 99
#: Seconds of silence around a line. Whisper drops a word that starts with its input.
_PADDING = 0.25


@dataclass
class HeardLine:
    """One sound of a decisive line, its transcript, and the items that have it."""

    line: DecisiveLine
    heard: str
    items: list[Item] = field(default_factory=list)

    @cached_property
    def errors(self) -> WordErrors:
        return word_errors(self.line.text, self.heard, self.line.lang)

    @property
    def missed(self) -> list[str]:
        """The decisive words that the transcript lacks."""
        if not self.errors.edits:  # "rainforest" has the last word of "rain forest"
            return []
        return missing_phrases(self.line.words, self.heard, self.line.lang)


@dataclass(frozen=True)
class SpeechScore:
    """The counts of one language. A sound that several items share counts once."""

    lang: str
    lines: int
    errors: int
    words: int
    missed: int
    decisive: int

    @classmethod
    def of(cls, lang: str, lines: Sequence[HeardLine]) -> "SpeechScore":
        return cls(
            lang,
            len(lines),
            errors=sum(each.errors.edits for each in lines),
            words=sum(each.errors.length for each in lines),
            missed=sum(len(each.missed) for each in lines),
            decisive=sum(len(each.line.words) for each in lines),
        )

    @property
    def passed(self) -> bool:
        return (
            100 * self.errors <= MAX_WORD_ERRORS * self.words
            and 100 * (self.decisive - self.missed) >= MIN_DECISIVE * self.decisive
        )

    def __str__(self) -> str:
        heard = self.decisive - self.missed
        return (
            f"Speech in {self.lang}: {self.lines:,} lines. "
            f"Word errors: {self.errors:,} in {self.words:,} ({_share(self.errors, self.words)}). "
            f"Decisive words heard: {heard:,} of {self.decisive:,} "
            f"({_share(heard, self.decisive)})."
        )


@dataclass(frozen=True)
class SpeechCheck:
    """What a recogniser heard, and the lines that could not be put to it."""

    lines: Sequence[HeardLine]
    failures: Sequence[DataProblem]

    def scores(self) -> list[SpeechScore]:
        return [
            SpeechScore.of(lang, [each for each in self.lines if each.line.lang == lang])
            for lang in sorted({each.line.lang for each in self.lines})
        ]

    def findings(self) -> list[DataProblem]:
        """Return each failure, and a warning for each line that was misheard."""
        found = list(self.failures)
        for each in self.lines:
            line, missed, others = each.line, each.missed, len(each.items) - 1
            if not each.errors.edits:
                continue
            problem = f'"{line.text}" was heard as "{each.heard}"'
            if missed:
                problem += f", which loses {', '.join(f'{word!r}' for word in missed)}"
            problem += f" (also in {others:,} more of the items)." if others else "."
            found.append(DataProblem(each.items[0], problem, serious=False))
        return found


def decisive_lines(benchmark: Benchmark, dataset: Dataset) -> list[tuple[Item, DecisiveLine]]:
    """Return the lines to check, each with its item. Raise if none is known."""
    name = dataset.source.name
    if not benchmark.open_suite or name != benchmark.open_suite:
        raise InputError(
            f"{name} is not the present version of an open suite, so it is not known on which "
            "lines its answers depend.",
            "leave out --recogniser.",
        )
    if dataset.withheld:
        raise InputError(
            "this copy's answers are withheld, and with them the words that decide them.",
            "check the dataset that it was made from.",
        )
    kind, skipped = suite_class(benchmark), dataset.requests.skipped if dataset.requests else {}
    lines = [
        (item, line)
        for item in dataset.items
        for line in kind.decisive_lines(item)
        # A dialogue that the voice cannot say has no sound, and is never asked.
        if not (line.column == RECORDINGS and item.key in skipped)
    ]
    if not lines:
        raise InputError(
            f"no answer to these items of {name} depends on spoken words.",
            "choose other --tasks or a higher --limit, or leave out --recogniser.",
        )
    return lines


async def check_speech(
    dataset: Dataset, lines: Sequence[tuple[Item, DecisiveLine]], transcriber: Transcriber
) -> SpeechCheck:
    """Transcribe each line alone, as it is in the item's file, with whatever else sounds there."""
    heard: dict[tuple[str, tuple[str, ...], bytes], HeardLine] = {}
    failures, items = [], {item.key: item for item, _ in lines}
    # An item's lines follow each other, and mostly share a file.
    load = lru_cache(1)(lambda key, column, index: _load(dataset, items[key], column, index))
    try:
        recogniser = await transcriber.open()
        with progress("Transcribing", len(lines)) as advance:
            for item, line in lines:
                try:
                    whole = await asyncio.to_thread(
                        partial(load, item.key, line.column, line.index)
                    )
                    sound = _excerpt(whole, line)
                    key = line.text, line.words, hashlib.sha256(sound.samples.tobytes()).digest()
                    if key not in heard:
                        heard[key] = HeardLine(line, await recogniser.transcribe(sound, line.lang))
                    heard[key].items.append(item)
                    advance(True)
                except ItemError as error:
                    failures.append(DataProblem(item, f'"{line.text}" was not checked: {error}'))
                    advance(False)
    finally:
        await transcriber.close()
    return SpeechCheck(list(heard.values()), failures)


def _load(dataset: Dataset, item: Item, column: str, index: int) -> Sound:
    if column == RECORDINGS and dataset.requests:
        wavs = dataset.requests.read(item.key, column)
        files = [MediaFile(f"line-{n}.wav", wav or b"") for n, wav in enumerate(wavs, 1)]
    else:
        files = list(dataset.files(item)[column])
    if index >= len(files):
        raise MediaError(f"the item has no such file in `{column}`.")
    file = files[index]
    sound = load_soundtrack(file) if kind_of_name(file.name) == "video" else load_sound(file)
    if sound is None:
        raise MediaError(f"{file.name} has no sound.")
    return sound.mono()


def _excerpt(sound: Sound, line: DecisiveLine) -> Sound:
    end = None if line.end is None else round(line.end * sound.rate)
    samples, padding = sound.samples[:, round(line.start * sound.rate) : end], _PADDING * sound.rate
    return Sound(np.pad(samples, ((0, 0), (round(padding),) * 2)), sound.rate)


def _share(part: int, whole: int) -> str:
    return f"{part / whole:.1%}" if whole else "none"
