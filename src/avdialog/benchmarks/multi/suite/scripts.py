"""Generators of each task's rows, before anything is spoken."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations, product
from typing import Any, NamedTuple, TypeVar

from avdialog.benchmarks.multi.suite.texts import Text, choices, in_language, join_sentences
from avdialog.benchmarks.multi.suite.texts.dialogues import CHARACTERS, GOALS, SCENARIOS
from avdialog.benchmarks.multi.suite.texts.facts import FACTS, FILLERS, PROFILE
from avdialog.benchmarks.multi.tasks import DISTANCES
from avdialog.protocols.dialogue.emotions import NEUTRAL
from avdialog.synth.prosody import CUES
from avdialog.synth.rng import StableRandom

T = TypeVar("T")

# Not the sixth, whose words are the hardest to make out in espeak-ng.
SPEAKERS = range(5)

_EMOTIONS = tuple(choices.NAMES)

Cues = tuple[str, ...]

# Each property's two values. `None` is the lack of a pause.
_PROPERTIES = (("higher", "lower"), ("faster", "slower"), ("louder", "quieter"), ("pause", None))

_LENGTHS = (4, 5, 5, 6, 7, 8, 10, 10)
# For each line of the longest script, the shortest script that has it.
_SHORTEST = (4, 4, 5, 6, 7, 8, 10, 10, 4, 4)

_CONTROL_FILLERS = 3


@dataclass(frozen=True)
class RowScript:
    """A row's fields, and what its clip will say."""

    fields: dict[str, Any]
    #: What a choice item's clip says.
    sentence: str = ""
    #: The cues of the second reading, in a clip that holds its sentence twice.
    cues: tuple[str, ...] = ()


@dataclass(frozen=True)
class ItemGroup:
    """Items that are sampled together.

    No draw depends on the language, so each has a translation.
    """

    task: str
    seed: int
    index: int
    #: Its difficulty or topic, and how many groups of that kind came before it.
    kind: str
    turn: int

    @property
    def id(self) -> str:
        return f"{self.index:05d}"

    @property
    def speaker(self) -> int:
        return self.deal("speaker", SPEAKERS)

    def rng(self, purpose: str) -> StableRandom:
        """Return a fresh RNG for `purpose`, which is this group's own."""
        return StableRandom(self.seed, self.task, "group", self.index, purpose)

    def deck(self, *purpose: str | int) -> StableRandom:
        """Return a fresh RNG for `purpose`, which all groups of this kind share."""
        return StableRandom(self.seed, self.task, "deck", self.kind, *purpose)

    def deal(self, purpose: str, options: Sequence[T]) -> T:
        """Pick one of `options`, balanced over any first groups of this kind."""
        return self.deck(purpose).deal(self.turn, options)

    def deal_within(self, part: str, parts: int, purpose: str, options: Sequence[T]) -> T:
        """Pick one of `options`, balanced over the groups to which `deal` gave `part`.

        `parts` is the number of options in that earlier `deal`.
        """
        return self.deck(purpose, part).deal(self.turn // parts, options)


def emotion_recognition(group: ItemGroup, lang: str) -> list[RowScript]:
    """Generate an emotion recognition item, whose words tell the feeling in a flat voice."""
    emotion = group.deal("emotion", _EMOTIONS)
    options = group.rng("options").shuffled(other for other in _EMOTIONS if other != emotion)
    options.insert(group.deal("place", range(len(_EMOTIONS))), emotion)
    sentence = _emotion_sentence(group, emotion, lang)
    fields = {
        "context": "",
        "question": in_language(group.rng("question").pick(choices.QUESTIONS), lang),
        "options": [in_language(choices.NAMES[option], lang) for option in options],
        "shuffle": False,
        "answer": [in_language(choices.NAMES[emotion], lang)],
        "difficulty": group.kind,
        "cue": "words",
        "transcript": sentence,
    }
    return [RowScript(fields, sentence)]


def _emotion_sentence(group: ItemGroup, emotion: str, lang: str) -> str:
    if group.kind == "easy":
        stated = choices.STATED[emotion]
        return in_language(group.deal_within(emotion, len(_EMOTIONS), "stated", stated), lang)
    # An emotion's hard items are situations and contrasts by turns.
    turn, form = divmod(group.turn // len(_EMOTIONS), 2)
    if form == _EMOTIONS.index(emotion) % 2:
        return in_language(
            group.deck("implied", emotion).deal(turn, choices.IMPLIED[emotion]), lang
        )
    rival = group.deck("rival", emotion).deal(turn, [e for e in _EMOTIONS if e != emotion])
    frame = group.deck("contrast", emotion).deal(turn, choices.CONTRASTS)
    rng = group.rng("adjectives")
    own, other = (in_language(rng.pick(choices.ADJECTIVES[e]), lang) for e in (emotion, rival))
    return in_language(frame, lang).format(own=own, other=other)


class InferenceTexts(NamedTuple):
    """The texts of a task in which stated rules lead from a way of speaking to an answer."""

    openings: Sequence[Text]
    rules: Sequence[Text]
    answers: Sequence[Text]
    questions: Sequence[Text]


HABITS = InferenceTexts(
    choices.HABIT_OPENINGS, choices.HABITS, choices.FEELINGS, choices.FEELING_QUESTIONS
)
PREFERENCES = InferenceTexts(
    choices.PREFERENCE_OPENINGS, choices.PREFERENCES, choices.STYLES, choices.STYLE_QUESTIONS
)


def paralinguistic(group: ItemGroup, lang: str) -> list[RowScript]:
    """Generate three items, among which each option is right exactly once."""
    heard: list[Cues]
    if group.kind == "easy":
        heard, questions = [(cue,) for cue in _three_cues(group)], choices.ONE_CHANGE
    else:
        heard, questions = list(group.deal("split", _splits())), choices.SEVERAL_CHANGES
    answers = {cues: [in_language(choices.CUES[cue], lang) for cue in cues] for cues in heard}
    return _prosody_scripts(group, lang, "", questions, answers)


def inference(group: ItemGroup, lang: str, words: InferenceTexts) -> list[RowScript]:
    """Generate an item for each rule. Hard rules cross two properties; either alone leaves two."""
    ways: list[tuple[str | None, ...]]
    if group.kind == "easy":
        ways = [(cue,) for cue in _three_cues(group)]
    else:
        ways = list(product(*group.deal("properties", list(combinations(_PROPERTIES, 2)))))
    rng = group.rng("rules")
    opening, rule = (in_language(rng.pick(texts), lang) for texts in (words.openings, words.rules))
    sentences, answers = [opening], {}
    for way, meant in zip(rng.shuffled(ways), rng.sample(words.answers, len(ways)), strict=True):
        phrase = in_language(choices.AND, lang).join(
            in_language(choices.WAYS[cue], lang) for cue in way
        )
        sentences.append(rule.format(way=phrase, answer=in_language(meant, lang)))
        answers[tuple(filter(None, way))] = [in_language(meant, lang)]
    return _prosody_scripts(group, lang, join_sentences(sentences, lang), words.questions, answers)


def _prosody_scripts(
    group: ItemGroup,
    lang: str,
    context: str,
    questions: Sequence[Text],
    answers: dict[Cues, list[str]],
) -> list[RowScript]:
    question = [choices.TWICE, group.rng("question").pick(questions)]
    options = group.rng("options").shuffled(text for texts in answers.values() for text in texts)
    deck = StableRandom(group.seed, group.task, "sentence")
    sentence = in_language(deck.deal(group.index, choices.SENTENCES), lang)
    shared = {
        "context": context,
        "question": join_sentences([in_language(text, lang) for text in question], lang),
        "options": options,
        "shuffle": False,
        "difficulty": group.kind,
        "cue": "voice",
        "transcript": join_sentences([sentence, sentence], lang),
    }
    return [
        RowScript(shared | {"answer": [o for o in options if o in answers[cues]]}, sentence, cues)
        for cues in group.rng("order").shuffled(answers)
    ]


def _three_cues(group: ItemGroup) -> list[str]:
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


def dialogue(group: ItemGroup, lang: str) -> list[RowScript]:
    """Generate a dialogue from a scenario, a goal and a character."""
    scenarios = SCENARIOS[group.kind]
    scenario = group.deal("scenario", scenarios)
    pairs = list(product(GOALS[group.kind], CHARACTERS))
    goal, character = group.deal_within(scenario.description[0], len(scenarios), "traits", pairs)
    lines = [(emotion, (english, chinese)) for emotion, english, chinese in scenario.lines]
    # A goal's or a character's line keeps the mood of the line before it.
    longest: list[tuple[str | None, Text]] = [
        *lines[:2],
        (None, goal.early),
        lines[2],
        (None, character.early),
        *lines[3:5],
        (None, goal.late),
        lines[5],
        (None, character.late),
    ]
    length = group.deal("length", _LENGTHS)
    script: list[dict[str, str]] = []
    for (emotion, text), shortest in zip(longest, _SHORTEST, strict=True):
        if shortest <= length:
            emotion = emotion or _carried_emotion(script[-1])
            script.append({"text": in_language(text, lang), "emotion": emotion})
    profile = {
        "scenario": in_language(scenario.description, lang),
        "goal": in_language(goal.description, lang),
        "character": in_language(character.description, lang),
    }
    fields = {"profile": profile, "topic": group.kind, "voice": group.speaker, "script": script}
    return [RowScript(fields)]


def _carried_emotion(line: dict[str, str]) -> str:
    """Return the emotion that carries over from `line`. Surprise and disgust do not last."""
    return "neutral" if line["emotion"] in ("surprised", "disgusted") else line["emotion"]


def memory(group: ItemGroup, lang: str) -> list[RowScript]:
    """Generate one fact asked for at each distance, and a control in which it was never told."""
    fact = group.deal("fact", FACTS)
    value = group.deal_within(fact.question[0], len(FACTS), "value", fact.values)
    statement = in_language(fact.statement, lang).format(in_language(value.name, lang))
    fillers = [in_language(line, lang) for line in group.rng("fillers").shuffled(FILLERS)]
    before: dict[int | None, list[str]] = {n: [statement, *fillers[: n - 1]] for n in DISTANCES}
    before[None] = fillers[:_CONTROL_FILLERS]
    shared = {
        "profile": {part: in_language(text, lang) for part, text in PROFILE.items()},
        "topic": "daily",
        "voice": group.speaker,
    }
    # Either language will do: mixing them is measured elsewhere.
    spellings = {
        "accept": value.spellings,
        "reject": [word for rival in fact.values if rival != value for word in rival.spellings],
    }
    scripts = []
    for distance, lines in before.items():
        texts = (*lines, in_language(fact.question, lang))
        script = [{"text": text, "emotion": NEUTRAL} for text in texts]
        probe = {"turn": len(script), "distance": distance, **spellings}
        scripts.append(RowScript(shared | {"script": script, "probe": probe}))
    return scripts
