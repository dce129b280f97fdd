"""Well-formed random replies, for the baseline."""

import random

from avdialog.benchmarks.avi.tasks import TASKS
from avdialog.data.items import Item

# A guess that abstains would set the chance level too low.
_ABSTENTIONS = {"not sure", "no available option", "no availabel option"}
_CAPTIONS = (
    "Something moves while a sound plays.",
    "A person speaks as something makes a noise.",
    "Several things can be seen and heard.",
)
_YES_NO = ("is", "are", "can", "do", "does", "did", "was", "were", "has", "have")


def random_reply(item: Item, rng: random.Random) -> str:
    """Return a random well-formed reply in the bare format, which both sets of rules parse."""
    names = [
        name for name in dict.fromkeys(item.inputs["options"] or ()) if name not in _ABSTENTIONS
    ]
    match TASKS[item.task].scheme:
        case "choice":
            return rng.choice(names or _open_answers(item.inputs["text"] or ""))
        case "counting":
            kinds = rng.sample(names, min(len(names), rng.randint(1, 3)))
            return str({kind: rng.randint(1, 3) for kind in kinds})
        case "localization":
            return str({f"{rng.choice(names or ['object'])}_1": _random_box(rng)})
        case "grounding":
            box = _random_box(rng)
            return str({f"frame_{number}": box for number in range(len(item.inputs["images"]))})
        case "retrieval":
            candidates = len(item.inputs["audios" if item.task == "VAR" else "images"])
            return str(rng.sample(range(candidates), min(candidates, rng.randint(0, 3))))
        case "caption":
            return rng.choice(_CAPTIONS)


def _open_answers(question: str) -> list[str]:
    if question.lower().partition(" ")[0] in _YES_NO:
        return ["yes", "no"]
    return [str(count) for count in range(1, 6)]


def _random_box(rng: random.Random) -> list[float]:
    (left, right), (top, bottom) = (sorted((rng.random(), rng.random())) for _ in range(2))
    return [round(edge, 3) for edge in (left, top, right, bottom)]
