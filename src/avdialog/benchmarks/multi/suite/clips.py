"""Audio clips for the choice tasks."""

import re
from collections.abc import Sequence

import numpy as np

from avdialog.base.errors import InputError
from avdialog.benchmarks.multi.suite.scripts import RowScript
from avdialog.media.sound import Sound
from avdialog.models.tts.base import Voice
from avdialog.synth import prosody
from avdialog.synth.audio import Wave
from avdialog.synth.scene import RATE

# What is added to the speaker's number, and the ratio to that speaker's pitch. A higher voice
# has a pitch that is easier to follow.
_TAKES = ((0, 1.0), (0, 1.15), (1, 1.0), (2, 1.15), (3, 1.0), (1, 1.3))
_PEAK = 0.95
_MARGIN = RATE // 10
_BEEP = np.pad(
    0.05 * np.hanning(RATE // 5) ** 0.25 * np.sin(2 * np.pi * 1000 * np.arange(RATE // 5) / RATE),
    RATE * 3 // 10,
)


def record(scripts: Sequence[RowScript], voice: Voice, speaker: int, lang: str) -> list[bytes]:
    """Speak a WAV file for each script of one group and language. All have the same length."""
    sentence = scripts[0].sentence
    if scripts[0].cues:
        waves = _plain_then_altered(
            sentence, [script.cues for script in scripts], voice, speaker, lang
        )
    else:
        # Not trimmed, which can cost a word its first, soft consonant.
        sound = voice.speak(sentence, speaker=speaker, lang=lang).mono().resampled(RATE)
        waves = [sound.samples[0].astype(np.float64)]
    longest = max(map(len, waves))
    # One gain for all, or the first reading's level would tell what the second does.
    gain = _PEAK / max(np.abs(wave).max(initial=_PEAK) for wave in waves)
    padded = (np.pad(wave, (_MARGIN, _MARGIN + longest - len(wave))) for wave in waves)
    return [Sound((wave * gain).astype(np.float32)[None], RATE).wav() for wave in padded]


def _plain_then_altered(
    sentence: str, cues: Sequence[Sequence[str]], voice: Voice, speaker: int, lang: str
) -> list[Wave]:
    """Join the plain reading, a beep and each altered reading.

    It uses the first speaker and pitch with which every alteration passes its check.
    """
    texts = re.split(r"(?<=[,，])", sentence)
    manners = [prosody.change_of_cues(some) for some in cues]
    misses = []
    for step, pitch in _TAKES:
        spoken = (voice.speak(t, speaker=speaker + step, pitch=pitch, lang=lang) for t in texts)
        clauses = [prosody.trim_silence(sound) for sound in spoken]
        plain = prosody.apply_change(clauses, prosody.ProsodyChange())
        before = prosody.measure(plain)
        waves = []
        for manner in manners:
            altered = prosody.apply_change(clauses, manner)
            if miss := prosody.find_mismatch(before, prosody.measure(altered), manner):
                misses.append(miss)
                break
            waves.append(np.concatenate([plain, _BEEP, altered]))
        else:
            return waves
    raise InputError(
        f'the voice {voice.name} gave no take of "{sentence}" that could be altered cleanly, in '
        f"{len(_TAKES)} tries. In the first, {misses[0]}.",
        "use another --voice.",
    )
