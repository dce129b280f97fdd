"""Generators of the choice tasks' rows, before anything is spoken.

A group's items share their question and options, and each option is right in exactly one of them.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import combinations
from typing import Any

from avdialog.benchmarks.builders.suite import DecisiveLine
from avdialog.benchmarks.multi.suite.clips import LINE_START
from avdialog.benchmarks.multi.suite.item_group import Clip, ItemGroup, RowScript
from avdialog.benchmarks.multi.suite.texts import (
    Text,
    choices,
    feelings,
    in_language,
    join_sentences,
    sided_line,
    styles,
)
from avdialog.data.items import Item
from avdialog.synth.prosody import ProsodyChange
from avdialog.synth.rng import StableRandom

Cues = tuple[str, ...]

#: Each paralinguistic cue's field of `ProsodyChange`, and its value.
_CUES: dict[str, tuple[str, float]] = {
    "higher": ("semitones", 4),
    "lower": ("semitones", -4),
    "faster": ("rate", 1.35),
    "slower": ("rate", 0.7),
    "louder": ("gain_db", 8),
    "quieter": ("gain_db", -8),
    "pause": ("pause", 1.2),
}

#: Semitones, range of pitch, rate and gain. docs/multi.md sets them beside actors' speech.
MANNERS = {
    "neutral": ProsodyChange(),
    "sad": ProsodyChange(-2.5, 0.5, 0.72, -7, pause=0.7, brightness_db=-3),
    "afraid": ProsodyChange(6, 0.6, 1.25, -3, tremor=0.9),
    "happy": ProsodyChange(6, 1.5, 1.05, 4, brightness_db=3),
    "angry": ProsodyChange(6, 1.6, 1.0, 9, brightness_db=10),
    "roused": ProsodyChange(5, 1.35, 1.12, 7, brightness_db=5),
    "subdued": ProsodyChange(-2, 0.65, 0.8, -6, pause=0.7, brightness_db=-2),
    "shaken": ProsodyChange(4, 0.8, 1.15, -3, tremor=0.9),
    "hurried": ProsodyChange(1, 1, 1.35, 0),
    "halting": ProsodyChange(0, 1, 0.72, 0, pause=1.4),
    "hushed": ProsodyChange(-1, 0.7, 1, -12, brightness_db=-3),
    "over noise": ProsodyChange(3, 1, 1, 7, brightness_db=6),
}
_NOISY = "over noise"

# Joy and anger are both high and loud, and differ in qualities of voice that are not synthesised
# here. So a question offers one of them.
_ALWAYS_OFFERED = ("neutral", "sad", "afraid")
_OFFERED_BY_TURNS = ("happy", "angry")


def emotion_recognition(group: ItemGroup, lang: str) -> list[RowScript]:
    """Generate one sentence in four emotions. A hard sentence claims one of them in words."""
    fourth = group.deal("fourth", _OFFERED_BY_TURNS)
    emotions = (*_ALWAYS_OFFERED, fourth)
    if group.kind == "easy":
        subtask, text = "neutral words", group.deal("sentence", choices.SENTENCES)
    else:
        claims = [(e, line) for e in emotions for line in choices.CLAIMS[e]]
        _, text = group.deal_within(fourth, len(_OFFERED_BY_TURNS), "claim", claims)
        subtask = "words claim a feeling"
    sentence = in_language(text, lang)
    answers = {
        _clip(group, lang, sentence, emotion): [in_language(choices.EMOTIONS[emotion], lang)]
        for emotion in emotions
    }
    return _scripts(group, lang, subtask, choices.EMOTION_QUESTIONS, answers)


def paralinguistic(group: ItemGroup, lang: str) -> list[RowScript]:
    """Generate three second readings of one sentence, each with its own cues."""
    heard: Sequence[Cues]
    if group.kind == "easy":
        heard = [(cue,) for cue in _three_cues(group)]
        subtask, questions = "one change", choices.ONE_CHANGE
    else:
        heard = group.deal("split", _splits())
        subtask, questions = "several changes", choices.SEVERAL_CHANGES
    deck = StableRandom(group.seed, group.task, "sentence")
    sentence = in_language(deck.deal(group.index, choices.SENTENCES), lang)
    answers = {
        Clip(sentence, change_of_cues(cues)): [in_language(choices.CUES[cue], lang) for cue in cues]
        for cues in heard
    }
    return _scripts(group, lang, subtask, questions, answers)


def emotion_inference(group: ItemGroup, lang: str) -> list[RowScript]:
    """Generate two situations, each told in a roused voice and in a subdued one."""
    kinds = feelings.SITUATIONS[group.kind]
    subtask = group.deal("subtask", list(kinds))
    line = group.deal_within(subtask, len(kinds), "line", kinds[subtask].lines)
    rng, answers = group.rng("names"), {}
    for side, felt in enumerate(kinds[subtask].feelings):
        sentence, _ = sided_line(in_language(line, lang), side)
        for manner, names in felt._asdict().items():
            answers[_clip(group, lang, sentence, manner)] = [in_language(rng.pick(names), lang)]
    return _scripts(group, lang, subtask, feelings.QUESTIONS, answers)


def style_inference(group: ItemGroup, lang: str) -> list[RowScript]:
    """Generate two lines that call for two tones, each heard so as to call for two deliveries."""
    kinds = styles.OCCASIONS[group.kind]
    kind = group.deal("occasion", range(len(kinds)))
    line = group.deal_within(str(kind), len(kinds), "line", kinds[kind].lines)
    subtask = group.deal_within(str(kind), len(kinds), "subtask", kinds[kind].subtasks)
    rng, answers = group.rng("names"), {}
    deliveries = {manner: rng.pick(names) for manner, names in styles.DELIVERIES[subtask].items()}
    for side, tones in enumerate(kinds[kind].tones):
        sentence, _ = sided_line(in_language(line, lang), side)
        tone = in_language(rng.pick(tones), lang)
        for manner, delivery in deliveries.items():
            option = in_language(styles.OPTION, lang).format(
                tone=tone, delivery=in_language(delivery, lang)
            )
            answers[_clip(group, lang, sentence, manner)] = [option]
    return _scripts(group, lang, subtask, styles.QUESTIONS, answers)


def situation_lines(item: Item) -> Sequence[DecisiveLine]:
    """Return an inference item's line after the beep, with the words that decide its situation."""
    transcript, lang = item.inputs["transcript"], item.inputs["lang"]
    return [
        DecisiveLine(sentence, words, "audio", start=LINE_START, lang=lang)
        for sentence, words in _decisive_words(lang).items()
        if transcript.endswith(sentence)
    ]


@cache
def _decisive_words(lang: str) -> dict[str, tuple[str, ...]]:
    """Return the decisive words of each sentence of the inference tasks."""
    lines = [
        line
        for kinds in feelings.SITUATIONS.values()
        for kind in kinds.values()
        for line in kind.lines
    ]
    lines += [line for kinds in styles.OCCASIONS.values() for kind in kinds for line in kind.lines]
    return dict(sided_line(in_language(line, lang), side) for line in lines for side in (0, 1))


def change_of_cues(cues: Sequence[str]) -> ProsodyChange:
    """Combine paralinguistic cues into one change of prosody."""
    return ProsodyChange(**dict(_CUES[cue] for cue in cues))


def _clip(group: ItemGroup, lang: str, sentence: str, manner: str) -> Clip:
    reference = in_language(group.rng("reference").pick(choices.REFERENCES), lang)
    return Clip(sentence, MANNERS[manner], reference, noisy=manner == _NOISY)


def _scripts(
    group: ItemGroup,
    lang: str,
    subtask: str,
    questions: Sequence[Text],
    answers: Mapping[Clip, Sequence[str]],
) -> list[RowScript]:
    """Return a row for each clip of `answers`, whose right options together are all the options."""
    question = group.rng("question").pick(questions)
    options = group.rng("options").shuffled(text for texts in answers.values() for text in texts)
    scripts = []
    for clip in group.rng("order").shuffled(answers):
        layout = choices.AFTER_REFERENCE if clip.reference else choices.TWICE
        fields: dict[str, Any] = {
            "context": in_language(layout, lang),
            "question": in_language(question, lang),
            "options": options,
            "shuffle": False,
            "answer": [option for option in options if option in answers[clip]],
            "difficulty": group.kind,
            "subtask": subtask,
            "cue": "voice",
            "transcript": join_sentences([clip.reference or clip.sentence, clip.sentence], lang),
        }
        scripts.append(RowScript(fields, clip))
    return scripts


def _three_cues(group: ItemGroup) -> list[str]:
    """Pick three cues.

    In any run of seven groups, each cue comes three times and meets each other cue once.
    """
    deck, card = divmod(group.turn, len(_CUES))
    ring = group.deck("cues", deck).shuffled(_CUES)
    return [ring[(card + step) % len(ring)] for step in (0, 1, 3)]


@cache
def _splits() -> list[tuple[Cues, ...]]:
    """List every split of the seven cues into three, two and two, with no opposites together."""
    return [
        (three, first, second)
        for three in _compatible(list(_CUES), 3)
        for first, second in combinations(_compatible([c for c in _CUES if c not in three], 2), 2)
        if not set(first) & set(second)
    ]


def _compatible(cues: Sequence[str], count: int) -> Iterator[Cues]:
    for chosen in combinations(cues, count):
        if len({_CUES[cue][0] for cue in chosen}) == count:
            yield chosen
