"""The user's lines as emotional speech: after an example from a prompt bank, or by a preset."""

import zlib
from collections import defaultdict
from collections.abc import Mapping
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np

from avdialog.base.errors import InputError, MediaError
from avdialog.base.tables import read_table
from avdialog.base.writing import digest
from avdialog.data.folder import file_beside, media_name
from avdialog.data.labels import language, plain
from avdialog.media.audio import load_sound
from avdialog.media.sound import Sound
from avdialog.models.speech import Example, Voice
from avdialog.protocols.emotions import PRESETS

#: The RMS level of neutral speech: low enough to leave room for the loudest preset.
_LEVEL = 0.045
_MAX_EXAMPLE_SECONDS = 60


class UserVoice:
    """The user's TTS voice, with emotion cloned from a prompt bank or set by a prosody preset."""

    def __init__(self, voice: Voice, bank: str | None) -> None:
        self.voice = voice
        if bank and not voice.clones:
            raise InputError(
                f"the voice {voice.name} cannot speak after an example, so it cannot use {bank}.",
                "name one that clones with --set voice=V, or leave out prompt_bank.",
            )
        self._bank = _read_bank(Path(bank).expanduser()) if bank else None
        self.emotions = list(self._bank or PRESETS)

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

    async def say(
        self, inputs: Mapping[str, Any], text: str, emotion: str, *, fixed: bool
    ) -> bytes:
        """Return the line as a WAV file. A `fixed` line recurs in every run, and so is cached."""
        speaker, lang = inputs["voice"], inputs["lang"]
        utter = partial(self.voice.utter, text, speaker=speaker, lang=lang, keep=fixed)
        if self._bank:
            examples = [example for _, example in self._bank[emotion]]
            native = [
                example for clip_lang, example in self._bank[emotion] if clip_lang == lang
            ] or examples
            # One clip for a person and an emotion, so that the voice does not wander.
            like = native[zlib.crc32(str(speaker).encode()) % len(native)]
            return (await utter(like=like)).wav()
        semitones, rate, gain_db = PRESETS[emotion]
        return _set_level(await utter(pitch=2 ** (semitones / 12), rate=rate), gain_db).wav()


def _set_level(sound: Sound, gain_db: float) -> Sound:
    samples = sound.samples
    gain = _LEVEL * 10 ** (gain_db / 20) / float(np.sqrt(np.mean(np.square(samples))))
    return Sound(samples * np.float32(min(gain, 0.99 / float(np.abs(samples).max()))), sound.rate)


def _read_bank(path: Path) -> dict[str, list[tuple[str, Example]]]:
    """Read a prompt bank: each emotion's clips, with their language if the table gives it."""
    bank = defaultdict(list)
    for row in read_table(path, ["file", "emotion", "text"]):
        file, emotion, text = map(row.filled, ("file", "emotion", "text"))
        try:
            sound = load_sound(file_beside(path.parent, media_name(".", file), "the table"))
            lang = language(row["lang"]) if row.get("lang") else ""
        except MediaError as error:
            raise InputError(f"{row.where}: {error}") from error
        except InputError as error:
            raise error.at(row.where) from None
        if sound.duration > _MAX_EXAMPLE_SECONDS:
            raise InputError(f"{row.where}: the clip is past the limit of a minute.", "trim it.")
        bank[plain(emotion)].append((lang, Example(sound.wav(), text)))
    if not bank:
        raise InputError(f"{path} lists no clip.", "add rows of file, emotion and text.")
    return dict(bank)
