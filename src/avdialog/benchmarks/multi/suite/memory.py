"""Memory: one fact asked for at each distance, and a control in which it was never told."""

from avdialog.benchmarks.multi.suite.group import Group, Script
from avdialog.benchmarks.multi.suite.texts import said
from avdialog.benchmarks.multi.suite.texts.facts import FACTS, FILLERS, PROFILE
from avdialog.benchmarks.multi.tasks import DISTANCES
from avdialog.protocols.emotions import NEUTRAL

_CONTROL_FILLERS = 3


def make(group: Group, lang: str) -> list[Script]:
    """Generate one fact asked for at each distance, and a control in which it was never told."""
    fact = group.deal("fact", FACTS)
    value = group.deal_within(fact.question[0], len(FACTS), "value", fact.values)
    statement = said(fact.statement, lang).format(said(value.name, lang))
    fillers = [said(line, lang) for line in group.dice("fillers").shuffled(FILLERS)]
    before: dict[int | None, list[str]] = {n: [statement, *fillers[: n - 1]] for n in DISTANCES}
    before[None] = fillers[:_CONTROL_FILLERS]
    shared = {
        "profile": {part: said(text, lang) for part, text in PROFILE.items()},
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
        script = [
            {"text": text, "emotion": NEUTRAL} for text in (*lines, said(fact.question, lang))
        ]
        probe = {"turn": len(script), "distance": distance, **spellings}
        scripts.append(Script(shared | {"script": script, "probe": probe}))
    return scripts
