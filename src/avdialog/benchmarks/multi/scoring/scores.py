"""MULTI-Bench's scores: choice accuracy, judges' dialogue ratings and memory recall."""

import random
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from string import ascii_uppercase
from typing import NamedTuple

from avdialog.benchmarks.multi.data.option_order import wrongly_shuffled
from avdialog.benchmarks.multi.judges import ACOUSTIC, TEXT, TURN, WHOLE, to_transcribe
from avdialog.benchmarks.multi.scoring.recall import check_recall
from avdialog.benchmarks.multi.tasks import MEMORY
from avdialog.benchmarks.trials import TrialOutputs
from avdialog.benchmarks.views import PredictionView
from avdialog.data.items import Item
from avdialog.judging.speech import TRANSCRIPT
from avdialog.protocols.dialogue.turns import turns_of
from avdialog.scoring.answers import parse_choices
from avdialog.scoring.figures import (
    DetailTable,
    IntervalEstimate,
    Observation,
    bootstrap_mean,
    drop_finding,
    exact_mean,
    paired_difference,
)
from avdialog.scoring.ratings import RANGE, mean_points, points
from avdialog.scoring.statistics import Statistics, ratio

#: In a saved reply's output: the option that each letter stood for, if not the item's own order.
LETTERED = "lettered"
WRONG_SHUFFLE_NOTE = (
    'questions have an option such as "Both A and B" or "None of the above", and an earlier '
    "release shuffled them, which may have changed its meaning"
)

MEAN = "mean"
#: What a memory control has in place of a fact and its distance.
NEVER_PLANTED = "never planted"
#: By step, then by criterion.
StepScores = Mapping[str, Mapping[str, float]]
_LOWEST: StepScores = {WHOLE: {"missing or failed": 1}}


@dataclass(frozen=True)
class ChoiceResult:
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


def why_untranscribed(items: Sequence[Item], outputs: TrialOutputs) -> str | None:
    """Return why the task has no score if some spoken replies were never transcribed."""
    replies = (outputs.replies.get(item.key) for item in items)
    if TRANSCRIPT in outputs.verdicts or not any(r and to_transcribe(r) for r in replies):
        return None
    return f"some replies are in speech alone, and {outputs.unavailable.get(TRANSCRIPT)}"


def choice_results(items: Sequence[Item], outputs: TrialOutputs) -> Iterator[ChoiceResult]:
    """Yield the parsed choice of each item that enters the score."""
    for item in items:
        if item.key in outputs.left_out:
            continue
        reply = outputs.replies.get(item.key)
        transcript = outputs.verdicts.get(TRANSCRIPT, {}).get(item.key)
        text = transcript.output["heard"][WHOLE] if transcript else reply and reply.output["text"]
        if item.key in outputs.forfeited:
            yield ChoiceResult(item, frozenset())
        elif not isinstance(text, str):
            yield ChoiceResult(item, frozenset(), ("missing",))
        else:
            picked = picked_options(item, text, reply.output.get(LETTERED) if reply else None)
            remarks = [] if picked else ["unanswered"]
            if transcript:
                remarks.append("transcribed")
            yield ChoiceResult(item, picked, tuple(remarks))


def picked_options(item: Item, text: str, order: Sequence[int] | None = None) -> frozenset[int]:
    """Return the option indexes that `text` picks. Letters A, B and so on map to `order`."""
    options = item.hidden["options"]
    order = order or range(len(options))
    if sorted(order) != list(range(len(options))):  # only a submission can hold such an order
        return frozenset()
    chosen = parse_choices(text, [options[n] for n in order], item.hidden["multiple"])
    return frozenset(order[n] for n in chosen)


def choice_statistics(items: Sequence[Item], outputs: TrialOutputs) -> Statistics:
    """Score a choice task: exact-match accuracy, with its chance level."""
    statistics = Statistics(
        lambda sums: {name: ratio(sums[name], sums["n"]) for name in ("score", "chance")},
        counts=Counter(missing=0, unanswered=0),
        unscored=why_untranscribed(items, outputs),
    )
    for choice in choice_results(items, outputs):
        row = {"score": choice.right, "chance": chance_accuracy(choice.item)}
        statistics.add(choice.item.group, row, choice.item.key)
        statistics.counts.update(choice.remarks)
    if changed := wrongly_shuffled(items):
        statistics.notes.append(
            f"{len(changed)} {WRONG_SHUFFLE_NOTE}: "
            "start a new run, on items.jsonl or a new build of it"
        )
    return statistics


def choice_views(items: Sequence[Item], outputs: TrialOutputs) -> dict[str, PredictionView]:
    """Return the report's view of each choice, by item key."""
    if why_untranscribed(items, outputs):
        return {}
    return {
        choice.item.key: PredictionView(
            format_options(choice.item, choice.picked) or None,
            None if choice.picked else "unanswered",
        )
        for choice in choice_results(items, outputs)
    }


def format_options(item: Item, options: Iterable[int]) -> str:
    """Format the options with these indexes as lines of "A. text"."""
    return "\n".join(f"{ascii_uppercase[n]}. {item.hidden['options'][n]}" for n in sorted(options))


def chance_accuracy(item: Item) -> float:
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


def choice_breakdown(by_task: Mapping[str, Sequence[ChoiceResult]]) -> DetailTable:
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
    return DetailTable("Choices by language and difficulty", rows, notes=notes if rows else [])


def multi_answer_table(by_task: Mapping[str, Sequence[ChoiceResult]]) -> DetailTable:
    """Return the table of exact-set accuracy and F1 on multi-answer questions."""
    rows = {}
    for task, results in by_task.items():
        if some := [choice for choice in results if choice.item.hidden["multiple"]]:
            f1s = [Observation(choice.item.group, choice.f1) for choice in some]
            rows[task] = {
                "exact set": bootstrap_mean(_accuracy_samples(some), seed=task),
                "set F1": bootstrap_mean(f1s),
                "options picked": exact_mean([len(choice.picked) for choice in some]),
                "options right": exact_mean([len(choice.answer) for choice in some]),
            }
    return DetailTable("Questions with several answers", rows)


def _accuracy_samples(results: Sequence[ChoiceResult]) -> list[Observation]:
    return [Observation(choice.item.group, choice.right) for choice in results]


def _accuracy_row(results: Sequence[ChoiceResult], task: str) -> dict[str, IntervalEstimate]:
    letters = Counter(choice.answer for choice in results)
    texts = Counter(frozenset(c.item.hidden["options"][n] for n in c.answer) for c in results)
    most = max(*letters.values(), *texts.values())
    return {
        "accuracy": bootstrap_mean(_accuracy_samples(results), seed=task),
        "chance": exact_mean([chance_accuracy(choice.item) for choice in results]),
        "majority": IntervalEstimate(100 * most / len(results), n=len(results)),
    }


@dataclass(frozen=True)
class RatedDialogue:
    """One dialogue's verdicts, by judge role."""

    item: Item
    verdicts: Mapping[str, StepScores]

    @property
    def points(self) -> dict[str, float]:
        """The points for `text` and `acoustic` and, if both were rated, their `mean`."""
        roles = [role for role in (TEXT, ACOUSTIC) if role in self.verdicts]
        by_role = {role: mean_points(self.verdicts[role].values()) for role in roles}
        return {**by_role, MEAN: fmean(by_role.values())} if len(by_role) == 2 else by_role

    def by_turn(self, role: str) -> list[float]:
        """Return each turn's points; none for a dialogue that failed or is missing."""
        scores = self.verdicts.get(role, {})
        return [points(each) for step, each in scores.items() if step != WHOLE]


def rated_dialogues(items: Sequence[Item], outputs: TrialOutputs) -> Iterator[RatedDialogue]:
    """Yield each dialogue's verdicts. A missing or failed dialogue gets the lowest rating."""
    roles = [
        role for role in (TEXT, ACOUSTIC, TURN) if not outputs.why_unrated(role, items, ACOUSTIC)
    ]
    for item in items:
        if not roles or item.key in outputs.left_out:
            continue
        verdicts = {}
        for role in roles:
            # With no verdict, the dialogue is missing, or had no speech while others did.
            record = outputs.verdicts[role].get(item.key)
            cases = record.output["cases"] if record and item.key not in outputs.forfeited else {}
            verdicts[role] = {step: case["scores"] for step, case in cases.items()} or _LOWEST
        yield RatedDialogue(item, verdicts)


def dialogue_statistics(items: Sequence[Item], outputs: TrialOutputs) -> Statistics:
    """Score dialogues: a mean over criteria, then over a dialogue's turns, then over dialogues."""
    reasons = {role: outputs.why_unrated(role, items, ACOUSTIC) for role in (TEXT, ACOUSTIC)}
    lacking = {role: why for role, why in reasons.items() if why}
    parts = {role: role for role in (TEXT, ACOUSTIC) if role not in lacking}
    if not lacking:
        parts["score"] = MEAN
    statistics = Statistics(
        lambda sums: {name: ratio(sums[column], sums["n"]) for name, column in parts.items()},
        bounds=RANGE,
    )
    if lacking:
        causes = "; ".join(f"{role} is n/a ({why})" for role, why in lacking.items())
        statistics.no_total = f"it needs both judges' scores, and {causes}"
    if parts:
        for dialogue in rated_dialogues(items, outputs):
            statistics.add(dialogue.item.group, dialogue.points, dialogue.item.key)
    statistics.counts = Counter(missing=outputs.count_missing(items))
    return statistics


class RecallResult(NamedTuple):
    """The result of one memory probe, which asks for a fact from an earlier turn."""

    item: Item
    #: None for the control, in which the fact was never planted.
    distance: int | None
    #: 100 if the reply commits to the value and no rival, and otherwise 0.
    named: float
    names_any: float

    @property
    def sample(self) -> Observation:
        return Observation(self.item.group, self.named)


def recall_results(items: Sequence[Item], outputs: TrialOutputs) -> Iterator[RecallResult]:
    """Yield the probe result of each memory item that is not left out."""
    for item in items:
        if item.key in outputs.left_out:
            continue
        probe, reply = item.hidden["probe"], outputs.earning_reply(item)
        turns = turns_of(reply) if reply else []
        text = turns[probe["turn"] - 1].reply if len(turns) >= probe["turn"] else ""
        check = check_recall(text, probe)
        yield RecallResult(item, probe["distance"], 100.0 * check.right, 100.0 * check.gives_value)


def memory_statistics(items: Sequence[Item], outputs: TrialOutputs) -> Statistics:
    """Score the memory task: the share of planted facts that are recalled, without controls."""
    statistics = Statistics(
        lambda sums: {"score": ratio(sums["named"], sums["n"])},
        counts=Counter(missing=outputs.count_missing(items)),
    )
    for recall in recall_results(items, outputs):
        if recall.distance is not None:
            statistics.add(recall.item.group, {"named": recall.named}, recall.item.key)
    if all(item.hidden["probe"]["distance"] is None for item in items):
        statistics.no_total = "its dialogues never tell the fact, and count only as controls"
    return statistics


def memory_views(items: Sequence[Item], outputs: TrialOutputs) -> dict[str, PredictionView]:
    """Return the report's view of each probe's answer, by item key."""
    views = {}
    for recall in recall_results(items, outputs):
        probe = recall.item.hidden["probe"]
        named = "the value" if recall.named else "a rival value" if recall.names_any else "no value"
        control = recall.distance is None
        views[recall.item.key] = PredictionView(
            f"turn {probe['turn']} names {named}",
            remark="A control, which enters no score." if control else "",
            truth=NEVER_PLANTED if control else " or ".join(probe["accept"]),
        )
    return views


def recall_by_distance(results: Sequence[RecallResult]) -> DetailTable:
    """Return the table of recall by the number of turns since the fact was planted."""
    at = {
        distance: [recall.sample for recall in results if recall.distance == distance]
        for distance in sorted({r.distance for r in results if r.distance is not None})
    }
    rows: dict[str, dict[str, IntervalEstimate]] = {
        f"distance {d}": {"recall": bootstrap_mean(at[d], seed=MEMORY)} for d in at
    }
    if controls := [recall for recall in results if recall.distance is None]:
        guesses = [Observation(recall.item.group, recall.names_any) for recall in controls]
        rows[NEVER_PLANTED] = {
            "recall": bootstrap_mean(recall.sample for recall in controls),
            "names some value": bootstrap_mean(guesses),
        }
    if len(at) < 2:
        return DetailTable("Memory by distance", rows)
    nearest, *_, farthest = at
    change = paired_difference(at[farthest], at[nearest])
    rows[f"{farthest} minus {nearest}"] = {"recall": change}
    gaps = ((d, paired_difference(at[d], at[nearest])) for d in at if d > nearest)
    first = next((distance for distance, gap in gaps if gap.is_surely_below(0)), farthest)
    finding = f"It forgets: recall falls from distance {first} on."
    return DetailTable("Memory by distance", rows, **drop_finding(change, finding))
