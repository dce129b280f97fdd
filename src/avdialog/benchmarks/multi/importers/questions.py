"""The questions that importers ask, and their wrong options."""

from collections import Counter
from collections.abc import Callable, Collection, Hashable
from typing import Any

from avdialog.synth.dice import Dice

_EMOTION_QUESTIONS = {
    "en": "Which emotion does the speaker express?",
    "zh": "说话人表达的是哪种情绪？",
}


def emotion_question(lang: str, label: str, options: Collection[str]) -> dict[str, Any]:
    """Return the fields of an emotion question, which is in English for all but Chinese."""
    question = _EMOTION_QUESTIONS.get(lang, _EMOTION_QUESTIONS["en"])
    return {"lang": lang, "question": question, "options": list(options), "answer": [label]}


def with_distractors(
    right: Collection[str],
    counts: Counter[str],
    size: int,
    rng: Dice,
    family: Callable[[str], Hashable],
) -> list[str]:
    """Add wrong options up to `size` in all. None shares its `family` with another option.

    Wrong ones are drawn as often as `counts` has them, so that "the commonest" gains little.
    """
    options = sorted(right)
    while len(options) < size:
        taken = set(map(family, options))
        free = [(label, n) for label, n in sorted(counts.items()) if family(label) not in taken]
        if not free:
            break
        ticket = rng.integer(1, sum(n for _, n in free))
        for label, n in free:
            if (ticket := ticket - n) <= 0:
                options.append(label)
                break
    return options
