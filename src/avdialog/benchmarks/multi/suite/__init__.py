"""`multi_open`: MULTI-Bench's tasks, from our own sentences and a TTS voice."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from avdialog.base.errors import InputError, unknown_name_error
from avdialog.benchmarks.multi.suite import scripts as dialogue
from avdialog.benchmarks.multi.suite import scripts as memory
from avdialog.benchmarks.multi.suite import scripts as recognition
from avdialog.benchmarks.multi.suite import scripts as voiced
from avdialog.benchmarks.multi.suite.scripts import ItemGroup, RowScript
from avdialog.benchmarks.multi.suite.texts import LANGUAGES
from avdialog.benchmarks.multi.tasks import CHOICES, DIALOGUE, MEMORY, TASKS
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

__all__ = [
    "DEFAULT_SEED",
    "LANGUAGES",
    "LICENCE",
    "NAME",
    "VERSION",
    "ItemGroup",
    "groups",
    "languages",
    "notes",
    "rows",
]

# Raise it with any change to the questions, labels or media that a seed gives.
VERSION = 1
DEFAULT_SEED = 0
NAME = f"multi_open@{VERSION}"
LICENCE = "avdialog evaluation-only terms"

_BY_WORDS = "emotion_recognition"
_MAKERS: dict[str, Callable[[ItemGroup, str], list[RowScript]]] = {
    _BY_WORDS: recognition.emotion_recognition,
    "paralinguistic": voiced.paralinguistic,
    "emotion_inference": voiced.emotion_inference,
    "style_inference": voiced.style_inference,
    DIALOGUE: dialogue.make_dialogue,
    MEMORY: memory.make_memory,
}
_KINDS = dict.fromkeys(CHOICES, ("easy", "hard")) | {
    DIALOGUE: ("daily", "emotional"),
    MEMORY: ("daily",),
}
_NAMES = {"en": "English", "zh": "Chinese"}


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


# `multi_open`: MULTI-Bench's tasks from our own sentences and a synthetic voice.


def languages(task: str, voice: Voice) -> list[str]:
    """Return the languages in which the voice can make the task.

    A conversation has all of them, since it is spoken when it is run.
    """
    if task not in CHOICES:
        return list(LANGUAGES)
    enough = ("words",) if task == _BY_WORDS else ("words", "sounds")
    return [lang for lang in LANGUAGES if voice.fluency(lang) in enough]


def notes(voice: Voice) -> list[str]:
    """Return a note on each language that `languages` leaves out, with the reason."""
    found = []
    for lang, name in _NAMES.items():
        if (fluency := voice.fluency(lang)) is None:
            found.append(f"{voice.name} cannot speak {name}, so no choice task has {name} items.")
        elif fluency == "sounds":
            found.append(
                f"The {name} of {voice.name} is barely intelligible, "
                f"so {_BY_WORDS} has no {name} items."
            )
    return found


def groups(task: str, size: int, seed: int, langs: Sequence[str]) -> list[ItemGroup]:
    """Return the first whole groups that reach `size` items. The kind with fewest items is next."""
    if task not in _MAKERS:
        raise unknown_name_error("task", task, TASKS)
    found: list[ItemGroup] = []
    items: Counter[str] = Counter()
    turns: Counter[str] = Counter()
    while langs and items.total() * len(langs) < size:
        kind = min(_KINDS[task], key=items.__getitem__)
        found.append(ItemGroup(task, seed, len(found), kind, turns[kind]))
        turns[kind] += 1
        items[kind] += len(_MAKERS[task](found[-1], langs[0]))
    return found


def rows(
    group: ItemGroup, langs: Sequence[str], voice: Voice | None = None
) -> list[dict[str, Any]]:
    """Build a group's rows. A voice adds their `files` and changes nothing else."""
    all_rows = []
    for lang in langs:
        scripts = _MAKERS[group.task](group, lang)
        named = [_row(group, lang, number, script) for number, script in enumerate(scripts)]
        if voice and group.task in CHOICES:
            wavs = record(scripts, voice, group.speaker, lang)
            for row, wav in zip(named, wavs, strict=True):
                row["files"] = {row["audio"]: wav}
        all_rows += named
    return all_rows


def _row(group: ItemGroup, lang: str, number: int, script: RowScript) -> dict[str, Any]:
    identifier = f"{group.id}-{lang}-{number}"
    return {
        "id": identifier,
        "task": group.task,
        "lang": lang,
        "source": NAME,
        "licence": LICENCE,
        "group_id": group.id,
        "speech": "synthetic",
        **({"audio": f"audio/{identifier}.wav"} if group.task in CHOICES else {}),
        **script.fields,
    }
