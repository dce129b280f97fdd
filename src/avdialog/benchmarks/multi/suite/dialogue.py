"""Dialogues: a scenario, a goal and a character, and a script that all three contribute to."""

from itertools import product

from avdialog.benchmarks.multi.suite.group import Group, Script
from avdialog.benchmarks.multi.suite.texts import Text, said
from avdialog.benchmarks.multi.suite.texts.profiles import CHARACTERS, GOALS
from avdialog.benchmarks.multi.suite.texts.scenarios import SCENARIOS

_LENGTHS = (4, 5, 5, 6, 7, 8, 10, 10)
# For each line of the longest script, the shortest script that has it.
_SHORTEST = (4, 4, 5, 6, 7, 8, 10, 10, 4, 4)


def make(group: Group, lang: str) -> list[Script]:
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
            script.append(
                {"text": said(text, lang), "emotion": emotion or _carried_emotion(script[-1])}
            )
    profile = {
        "scenario": said(scenario.description, lang),
        "goal": said(goal.description, lang),
        "character": said(character.description, lang),
    }
    fields = {"profile": profile, "topic": group.kind, "voice": group.speaker, "script": script}
    return [Script(fields)]


def _carried_emotion(line: dict[str, str]) -> str:
    """Return the emotion that carries over from `line`. Surprise and disgust do not last."""
    return "neutral" if line["emotion"] in ("surprised", "disgusted") else line["emotion"]
