"""The user's voice in a dialogue: TTS, or the lines that a built dataset has stored."""

import asyncio
import zlib
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np

from avdialog.base.errors import InputError, ItemError, MediaError
from avdialog.base.labels import normalise_label, parse_language
from avdialog.base.tables import read_table
from avdialog.base.writers import digest
from avdialog.data.dataset import RECORDINGS, StoredRequests, media_name, resolve_input_file
from avdialog.data.items import Item
from avdialog.media.audio import load_sound
from avdialog.media.sound import Sound
from avdialog.models.tts.base import ReferenceClip, Voice
from avdialog.protocols.dialogue.emotions import EMOTION_PRESETS

#: The RMS level of neutral speech: low enough to leave room for the loudest preset.
_LEVEL = 0.045
_MAX_EXAMPLE_SECONDS = 60

Line = Mapping[str, Any]


class UserVoice:
    """The user's TTS voice, with emotion cloned from a prompt bank or set by a prosody preset."""

    def __init__(self, open_voice: Callable[[], Voice], bank: str | None = None) -> None:
        """`open_voice` is called on first use, so that recorded dialogues need no TTS."""
        self._open_voice = open_voice
        if bank and not self.voice.clones:
            raise InputError(
                f"the voice {self.voice.name} cannot speak after an example, so it cannot use "
                f"{bank}.",
                "name one that clones with --set voice=V, or leave out prompt_bank.",
            )
        self._bank = _read_bank(Path(bank).expanduser()) if bank else None
        self.emotions = list(self._bank or EMOTION_PRESETS)

    @cached_property
    def voice(self) -> Voice:
        return self._open_voice()

    @property
    def label(self) -> str:
        if self._bank is None:
            return f"prosody_preset:{self.voice.name}"
        clips = [
            [emotion, lang, example.text, sha256(example.wav).hexdigest()]
            for emotion, examples in self._bank.items()
            for lang, example in examples
        ]
        return f"prompt_bank#{digest(clips)[:8]}:{self.voice.name}"

    def speaks(self, lang: str) -> bool:
        return self.voice.fluency(lang) == "words"

    def check(self) -> None:
        """Fetch what the voice needs, or raise, if choosing the items showed that it speaks."""
        if "voice" in vars(self):
            self.voice.check()

    def limit(self, concurrency: int) -> None:
        if "voice" in vars(self):
            self.voice.concurrency = concurrency

    async def say(self, item: Item, number: int, line: Line) -> bytes:
        """Return the line of turn `number` as a WAV file."""
        speaker, lang = item.inputs["voice"], item.inputs["lang"]
        # A script's line recurs in every run, and so is cached. A simulated user's lacks this key.
        keep = "recording" in line
        utter = partial(self.voice.utter, line["text"], speaker=speaker, lang=lang, keep=keep)
        if self._bank:
            clips = self._bank[line["emotion"]]
            native = [clip for clip_lang, clip in clips if clip_lang == lang]
            candidates = native or [clip for _, clip in clips]
            # One clip for a person and an emotion, so that the voice does not wander.
            like = candidates[zlib.crc32(str(speaker).encode()) % len(candidates)]
            return (await utter(like=like)).wav()
        semitones, rate, gain_db = EMOTION_PRESETS[line["emotion"]]
        return _set_level(await utter(pitch=2 ** (semitones / 12), rate=rate), gain_db).wav()

    def record(self, item: Item, number: int, line: Line) -> bytes:
        """Like `say` with presets, for a build. Only an unspeakable text is an `ItemError`."""
        speaker, lang = item.inputs["voice"], item.inputs["lang"]
        self.voice.check_text(line["text"], lang)
        semitones, rate, gain_db = EMOTION_PRESETS[line["emotion"]]
        sound = self.voice.speak(
            line["text"], speaker=speaker, lang=lang, pitch=2 ** (semitones / 12), rate=rate
        )
        return _set_level(sound, gain_db).wav()

    async def close(self) -> None:
        if voice := vars(self).pop("voice", None):
            await voice.close()


class StoredVoice:
    """The lines that were synthesised when a dataset was built. It is used like a `UserVoice`."""

    emotions = tuple(EMOTION_PRESETS)

    def __init__(self, requests: StoredRequests) -> None:
        self._requests, self.label = requests, requests.record.user_voice or ""

    def speaks(self, lang: str) -> bool:
        return lang in self._requests.record.languages

    def limit(self, concurrency: int) -> None:
        """Do nothing, since reading needs no limit."""

    async def say(self, item: Item, number: int, line: Line) -> bytes:
        return await asyncio.to_thread(self.record, item, number, line)

    def record(self, item: Item, number: int, line: Line) -> bytes:
        wavs = self._requests.read(item.key, RECORDINGS)
        if len(wavs) < number or not (wav := wavs[number - 1]):
            raise ItemError(self._requests.skipped.get(item.key, "the dataset lacks this line."))
        return wav

    async def close(self) -> None:
        """Do nothing, since it holds nothing open."""


def _set_level(sound: Sound, gain_db: float) -> Sound:
    samples = sound.samples
    gain = _LEVEL * 10 ** (gain_db / 20) / float(np.sqrt(np.mean(np.square(samples))))
    return Sound(samples * np.float32(min(gain, 0.99 / float(np.abs(samples).max()))), sound.rate)


def _read_bank(path: Path) -> dict[str, list[tuple[str, ReferenceClip]]]:
    """Read a prompt bank: each emotion's clips, with their language if the table gives it."""
    bank = defaultdict(list)
    for row in read_table(path, ["file", "emotion", "text"]):
        file, emotion, text = map(row.filled, ("file", "emotion", "text"))
        try:
            sound = load_sound(resolve_input_file(path.parent, media_name(".", file), "the table"))
            lang = parse_language(row["lang"]) if row.get("lang") else ""
        except MediaError as error:
            raise InputError(f"{row.where}: {error}") from error
        except InputError as error:
            raise error.at(row.where) from None
        if sound.duration > _MAX_EXAMPLE_SECONDS:
            raise InputError(f"{row.where}: the clip is past the limit of a minute.", "trim it.")
        bank[normalise_label(emotion)].append((lang, ReferenceClip(sound.wav(), text)))
    if not bank:
        raise InputError(f"{path} lists no clip.", "add rows of file, emotion and text.")
    return dict(bank)
