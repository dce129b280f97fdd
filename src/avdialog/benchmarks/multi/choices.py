"""The four choice tasks: accuracy, and what it should be read against."""

import random
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from string import ascii_uppercase

from avdialog.benchmarks.interface import Evidence
from avdialog.benchmarks.multi.cases import WHOLE, to_transcribe
from avdialog.benchmarks.multi.option_order import scrambled
from avdialog.benchmarks.shown import Reading
from avdialog.data.items import Item
from avdialog.judging.speech import TRANSCRIPT
from avdialog.scoring.answers import parse_choices
from avdialog.scoring.figures import Detail, Figure, Sample, exact, mean
from avdialog.scoring.statistics import Statistics, ratio

#: In a saved reply's output: the option that each letter stood for, if not the item's own order.
LETTERED = "lettered"
SCRAMBLED = (
    'questions have an option such as "Both A and B" or "None of the above", and an earlier '
    "release shuffled them, which may have changed its meaning"
)


@dataclass(frozen=True)
class Choice:
    """The options that a reply picked for one question."""

    item: Item
    picked: frozenset[int]
    #: "missing", "unanswered" or "transcribed", if any of them holds.
    remarks: tuple[str, ...] = ()

    @property
    def answer(self) -> frozenset[int]:
        return frozenset(self.item.hidden["answer"])

    @property
    def right(self) -> float:
        return 100.0 * (self.picked == self.answer)

    @property
    def f1(self) -> float:
        return 200 * len(self.picked & self.answer) / (len(self.picked) + len(self.answer))


def unheard(items: Sequence[Item], evidence: Evidence) -> str | None:
    """Return why the task has no score if some spoken replies were never transcribed."""
    replies = (evidence.replies.get(item.key) for item in items)
    if TRANSCRIPT in evidence.verdicts or not any(r and to_transcribe(r) for r in replies):
        return None
    return f"some replies are in speech alone, and {evidence.unavailable.get(TRANSCRIPT)}"


def choices(items: Sequence[Item], evidence: Evidence) -> Iterator[Choice]:
    """Yield the parsed choice of each item that enters the score."""
    for item in items:
        if item.key in evidence.left_out:
            continue
        reply = evidence.replies.get(item.key)
        transcript = evidence.verdicts.get(TRANSCRIPT, {}).get(item.key)
        text = transcript.output["heard"][WHOLE] if transcript else reply and reply.output["text"]
        if item.key in evidence.forfeited:
            yield Choice(item, frozenset())
        elif not isinstance(text, str):
            yield Choice(item, frozenset(), ("missing",))
        else:
            picked = picked_options(item, text, reply.output.get(LETTERED) if reply else None)
            remarks = [] if picked else ["unanswered"]
            if transcript:
                remarks.append("transcribed")
            yield Choice(item, picked, tuple(remarks))


def picked_options(item: Item, text: str, order: Sequence[int] | None = None) -> frozenset[int]:
    """Return the option indexes that `text` picks. Letters A, B and so on map to `order`."""
    options = item.hidden["options"]
    order = order or range(len(options))
    if sorted(order) != list(range(len(options))):  # only a submission can hold such an order
        return frozenset()
    chosen = parse_choices(text, [options[n] for n in order], item.hidden["multiple"])
    return frozenset(order[n] for n in chosen)


def choice_statistics(items: Sequence[Item], evidence: Evidence) -> Statistics:
    """Score a choice task: exact-match accuracy, with its chance level."""
    statistics = Statistics(
        lambda sums: {name: ratio(sums[name], sums["n"]) for name in ("score", "chance")},
        counts=Counter(missing=0, unanswered=0),
        unscored=unheard(items, evidence),
    )
    for choice in choices(items, evidence):
        row = {"score": choice.right, "chance": chance(choice.item)}
        statistics.add(choice.item.group, row, choice.item.key)
        statistics.counts.update(choice.remarks)
    if changed := scrambled(items):
        statistics.notes.append(
            f"{len(changed)} {SCRAMBLED}: start a new run, on items.jsonl or a new build of it"
        )
    return statistics


def choice_readings(items: Sequence[Item], evidence: Evidence) -> dict[str, Reading]:
    """Return the report's view of each choice, by item key."""
    if unheard(items, evidence):
        return {}
    return {
        choice.item.key: Reading(
            lettered(choice.item, choice.picked) or None, None if choice.picked else "unanswered"
        )
        for choice in choices(items, evidence)
    }


def lettered(item: Item, options: Iterable[int]) -> str:
    """Format the options with these indexes as lines of "A. text"."""
    return "\n".join(f"{ascii_uppercase[n]}. {item.hidden['options'][n]}" for n in sorted(options))


def chance(item: Item) -> float:
    """Return the expected accuracy of `random_choice`, in percent."""
    size = len(item.hidden["options"])
    return 100 / float(2**size - 1 if item.hidden["multiple"] else size)


def random_choice(item: Item, rng: random.Random) -> str:
    """Return a random letter or, where several options may be right, a random set of letters."""
    letters = ascii_uppercase[: len(item.inputs["options"])]
    if not item.inputs["multiple"]:
        return rng.choice(letters)
    chosen = rng.randrange(1, 2 ** len(letters))
    return ", ".join(letter for bit, letter in enumerate(letters) if chosen >> bit & 1)


def breakdown(by_task: Mapping[str, Sequence[Choice]]) -> Detail:
    """Return the table of accuracy, chance and majority baseline by language and difficulty."""
    rows = {}
    for task, results in by_task.items():
        rows[task] = _accuracy_row(results, task)
        for field in ("lang", "difficulty"):
            values = sorted({choice.item.hidden[field] for choice in results})
            if len(values) < 2:
                continue
            for value in values:
                some = [choice for choice in results if choice.item.hidden[field] == value]
                rows[f"{task}, {value}"] = _accuracy_row(some, task)
    notes = ["Majority is the best that one fixed answer scores, by its letter or by its text."]
    return Detail("Choices by language and difficulty", rows, notes=notes if rows else [])


def several_answers(by_task: Mapping[str, Sequence[Choice]]) -> Detail:
    """Return the table of exact-set accuracy and F1 on multi-answer questions."""
    rows = {}
    for task, results in by_task.items():
        if some := [choice for choice in results if choice.item.hidden["multiple"]]:
            rows[task] = {
                "exact set": mean(accuracy(some), seed=task),
                "set F1": mean(Sample(choice.item.group, choice.f1) for choice in some),
                "options picked": exact([len(choice.picked) for choice in some]),
                "options right": exact([len(choice.answer) for choice in some]),
            }
    return Detail("Questions with several answers", rows)


def accuracy(results: Sequence[Choice]) -> list[Sample]:
    return [Sample(choice.item.group, choice.right) for choice in results]


def _accuracy_row(results: Sequence[Choice], task: str) -> dict[str, Figure]:
    letters = Counter(choice.answer for choice in results)
    texts = Counter(frozenset(c.item.hidden["options"][n] for n in c.answer) for c in results)
    most = max(*letters.values(), *texts.values())
    return {
        "accuracy": mean(accuracy(results), seed=task),
        "chance": exact([chance(choice.item) for choice in results]),
        "majority": Figure(100 * most / len(results), n=len(results)),
    }
