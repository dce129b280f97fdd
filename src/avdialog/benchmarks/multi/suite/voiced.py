"""The three tasks whose items differ only in how one sentence is said the second time."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import combinations, product
from typing import NamedTuple

from avdialog.benchmarks.multi.suite.group import Group, Script
from avdialog.benchmarks.multi.suite.texts import Text, joined, manners, said
from avdialog.synth.dice import Dice
from avdialog.synth.prosody import CUES

Cues = tuple[str, ...]

# Each property's two values. `None` is the lack of a pause.
_PROPERTIES = (("higher", "lower"), ("faster", "slower"), ("louder", "quieter"), ("pause", None))


class Rules(NamedTuple):
    """The texts of a task in which stated rules lead from a way of speaking to an answer."""

    openings: Sequence[Text]
    rules: Sequence[Text]
    answers: Sequence[Text]
    questions: Sequence[Text]


_HABITS = Rules(manners.HABIT_OPENINGS, manners.HABITS, manners.FEELINGS, manners.FEELING_QUESTIONS)
_PREFERENCES = Rules(
    manners.PREFERENCE_OPENINGS, manners.PREFERENCES, manners.STYLES, manners.STYLE_QUESTIONS
)


def paralinguistic(group: Group, lang: str) -> list[Script]:
    """Generate three items, among which each option is right exactly once."""
    heard: list[Cues]
    if group.kind == "easy":
        heard, questions = [(cue,) for cue in _three_cues(group)], manners.ONE_CHANGE
    else:
        heard, questions = list(group.deal("split", _splits())), manners.SEVERAL_CHANGES
    answers = {cues: [said(manners.CUES[cue], lang) for cue in cues] for cues in heard}
    return _prosody_scripts(group, lang, "", questions, answers)


def emotion_inference(group: Group, lang: str) -> list[Script]:
    """Generate items that ask for a feeling, given the speaker's habits of speech."""
    return _inference(group, lang, _HABITS)


def style_inference(group: Group, lang: str) -> list[Script]:
    """Generate items that ask for a style of reply, given the speaker's preferences."""
    return _inference(group, lang, _PREFERENCES)


def _inference(group: Group, lang: str, words: Rules) -> list[Script]:
    """Generate an item for each rule. Hard rules cross two properties; either alone leaves two."""
    ways: list[tuple[str | None, ...]]
    if group.kind == "easy":
        ways = [(cue,) for cue in _three_cues(group)]
    else:
        ways = list(product(*group.deal("properties", list(combinations(_PROPERTIES, 2)))))
    dice = group.dice("rules")
    opening, rule = (said(dice.pick(texts), lang) for texts in (words.openings, words.rules))
    sentences, answers = [opening], {}
    for way, meant in zip(dice.shuffled(ways), dice.sample(words.answers, len(ways)), strict=True):
        phrase = said(manners.AND, lang).join(said(manners.WAYS[cue], lang) for cue in way)
        sentences.append(rule.format(way=phrase, answer=said(meant, lang)))
        answers[tuple(filter(None, way))] = [said(meant, lang)]
    return _prosody_scripts(group, lang, joined(sentences, lang), words.questions, answers)


def _prosody_scripts(
    group: Group, lang: str, context: str, questions: Sequence[Text], answers: dict[Cues, list[str]]
) -> list[Script]:
    question = [manners.TWICE, group.dice("question").pick(questions)]
    options = group.dice("options").shuffled(text for texts in answers.values() for text in texts)
    deck = Dice(group.seed, group.task, "sentence")
    sentence = said(deck.deal(group.index, manners.SENTENCES), lang)
    shared = {
        "context": context,
        "question": joined([said(text, lang) for text in question], lang),
        "options": options,
        "shuffle": False,
        "difficulty": group.kind,
        "cue": "voice",
        "transcript": joined([sentence, sentence], lang),
    }
    return [
        Script(shared | {"answer": [o for o in options if o in answers[cues]]}, sentence, cues)
        for cues in group.dice("order").shuffled(answers)
    ]


def _three_cues(group: Group) -> list[str]:
    """Pick three cues.

    In any run of seven groups, each cue comes three times and meets each other cue once.
    """
    deck, card = divmod(group.turn, len(CUES))
    ring = group.deck("cues", deck).shuffled(CUES)
    return [ring[(card + step) % len(ring)] for step in (0, 1, 3)]


@cache
def _splits() -> list[tuple[Cues, ...]]:
    """List every split of the seven cues into three, two and two, with no opposites together."""
    return [
        (three, first, second)
        for three in _compatible(list(CUES), 3)
        for first, second in combinations(_compatible([c for c in CUES if c not in three], 2), 2)
        if not set(first) & set(second)
    ]


def _compatible(cues: Sequence[str], count: int) -> Iterator[Cues]:
    for chosen in combinations(cues, count):
        if len({CUES[cue][0] for cue in chosen}) == count:
            yield chosen
