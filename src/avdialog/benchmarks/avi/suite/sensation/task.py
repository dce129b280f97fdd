"""Dealing a task's questions and answers, and writing an item as a formal row and its check."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import combinations, product

from avdialog.benchmarks.avi.suite.item import Item, Made
from avdialog.benchmarks.avi.suite.sensation import stimulus
from avdialog.benchmarks.avi.suite.sensation.stimulus import Medium, Script, Stimulus
from avdialog.benchmarks.avi.tasks import CHECK
from avdialog.synth.dice import Dice

_YES_NO = ("yes", "no")


@dataclass(frozen=True)
class Question:
    """A question, worded alike at both difficulties. `script` builds it for any given answer."""

    name: str
    text: str
    options: tuple[str, ...]
    script: Callable[[Item, str], Script]


@dataclass(frozen=True)
class Plan:
    """One item's question, answer and check, before any media is rendered."""

    question: Question
    answer: str
    #: The extra that the check asks about, and the extras that are there.
    checked: str
    extras: frozenset[str]

    def stimulus(self, item: Item) -> Stimulus:
        return stimulus.staged(item, self.question.script(item, self.answer), self.extras)


@dataclass(frozen=True)
class Task:
    """One sensation task: its medium, its questions and its check questions."""

    medium: Medium
    questions: tuple[Question, ...]
    #: The wording of the check on each extra.
    checks: Mapping[str, str]
    prompt: str | None = None
    #: Whether an answer is any non-empty set of options.
    several: bool = False

    def answers(self, question: Question) -> list[str]:
        """List every possible answer to `question`."""
        sizes = range(1, len(question.options) + 1) if self.several else (1,)
        return [";".join(some) for size in sizes for some in combinations(question.options, size)]

    def plan(self, item: Item) -> Plan:
        """Draw an item's question, answer and check.

        A question's answers are balanced over both difficulties together. With 25 items, balancing
        each difficulty alone would leave too many rounds unfinished to stay near chance level.
        """
        decks = Dice(item.seed, item.folder, "sensation")
        # A pair of items holds both levels, so a question dealt to a pair is asked at both.
        pair, place = divmod(item.index, 2)
        question = decks.fork("question").deal(pair, self.questions)
        turn = 2 * (pair // len(self.questions)) + place
        answer = decks.fork("answer", question.name).deal(turn, self.answers(question))
        checked, there = decks.fork("check").deal(
            item.index, [*product(self.checks, (True, False))]
        )
        dice = item.dice("extras")
        present = {extra: dice.chance() for extra in self.checks} | {checked: there}
        return Plan(question, answer, checked, frozenset(filter(present.get, present)))

    def make(self, item: Item) -> Made:
        """Generate an item: its formal row, its check row and the media that they share."""
        plan = self.plan(item)
        data = stimulus.encoded(plan.stimulus(item), self.medium)

        def ask(
            name: str, prompt: str | None, text: str, options: tuple[str, ...], answer: str
        ) -> Made:
            return item.made(
                prompt=prompt,
                text=text,
                options=options,
                answer=answer,
                variety=name,
                images=[data] if self.medium == "image" else (),
                sounds=[data] if self.medium == "sound" else (),
                video=data if self.medium == "video" else None,
            )

        question, there = plan.question, "yes" if plan.checked in plan.extras else "no"
        formal = ask(question.name, self.prompt, question.text, question.options, plan.answer)
        check = ask("check", None, self.checks[plan.checked], _YES_NO, there)
        return Made([*formal.rows, check.rows[0] | {"id": CHECK + item.id}], formal.files)
