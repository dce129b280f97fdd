"""VAR and AVR: which candidates match a reference that is given to the other sense?

A candidate matches if all its kinds are in the reference. The candidates are alike and the
reference always has as many kinds, so either alone favours no candidate, nor the empty answer.
"""

from itertools import combinations
from typing import NamedTuple

from avdialog.benchmarks.avi.suite.item import Item, Made
from avdialog.benchmarks.avi.suite.staged import staged
from avdialog.synth import staging
from avdialog.synth.scene import Scene

VAR_QUESTION = (
    "Which clips match the picture? A clip matches if every sound in it, apart from any steady "
    "background noise, belongs to a kind of thing that is in the picture. The picture may show "
    "other things too. There may be no match, one or several."
)
AVR_QUESTION = (
    "Which pictures match the recording? A picture matches if every thing in it, apart from the "
    "background, is heard in the recording. The recording may hold other sounds too. There may "
    "be no match, one or several."
)

# Kinds are numbers here, and an item assigns them at random. The matches come first.
# Hard candidates are the neighbours in a ring of five, so that most wrong ones are half right.
_EASY_CANDIDATES = ((0,), (1,), (2,), (3,))
_HARD_CANDIDATES = ((0, 1), (1, 2), (2, 3), (3, 4), (4, 0))
# The reference that gives no match, one and two.
_EASY_REFERENCES = ((4, 5), (0, 5), (0, 1))
_HARD_REFERENCES = ((0, 2, 5), (0, 1, 3), (0, 1, 2))
# Brisk turns, since the clips are most of the task's bytes.
_TURN_SECONDS, _CALL_SECONDS = 0.9, 0.72


class Lineup(NamedTuple):
    """The kinds in the reference and in each candidate, and the indexes of those that match."""

    reference: list[str]
    candidates: list[list[str]]
    matches: list[int]


def lineup(item: Item) -> Lineup:
    """Draw the kinds of a retrieval item's reference and candidates."""
    patterns = _HARD_CANDIDATES if item.hard else _EASY_CANDIDATES
    references = _HARD_REFERENCES if item.hard else _EASY_REFERENCES
    matches = item.deal("matches", _answers(len(patterns)))
    cast = item.dice("cast")
    kinds = cast.shuffled(staging.company(cast))
    right, wrong = cast.shuffled(patterns[: len(matches)]), cast.shuffled(patterns[len(matches) :])
    placed = [(right if place in matches else wrong).pop() for place in range(len(patterns))]
    return Lineup(
        cast.shuffled(kinds[n] for n in references[len(matches)]),
        [cast.shuffled(kinds[n] for n in pattern) for pattern in placed],
        list(matches),
    )


def _answers(candidates: int) -> list[tuple[int, ...]]:
    """List the answers to draw from: every position equally often, and about a fifth empty."""
    places = range(candidates)
    some: list[tuple[int, ...]] = [*2 * list(combinations(places, 1)), *combinations(places, 2)]
    return [*some, *[()] * round(len(some) / 4)]


def _picture(item: Item, kinds: list[str], props: int, part: int = 0) -> Scene:
    dice = item.dice("picture").fork(part)
    shown = kinds + staging.any_props(dice, props)
    sizes = (68, 104) if item.hard else (96, 140)
    return staged(item, staging.arrange(dice, shown, sizes), part=part)


def _recording(item: Item, kinds: list[str], part: int = 0) -> Scene:
    seconds = _TURN_SECONDS * len(kinds)
    return staged(item, (), kinds, seconds, length=_CALL_SECONDS, part=part)


def make_var(item: Item) -> Made:
    reference, candidates, matches = lineup(item)
    return item.made(
        prompt="prompt_var",
        text=VAR_QUESTION,
        options=None,
        answer=matches,
        images=[item.jpeg(_picture(item, reference, props=3 if item.hard else 1))],
        sounds=[item.wav(_recording(item, kinds, n)) for n, kinds in enumerate(candidates)],
    )


def make_avr(item: Item) -> Made:
    reference, candidates, matches = lineup(item)
    return item.made(
        prompt="prompt_avr",
        text=AVR_QUESTION,
        options=None,
        answer=matches,
        # No props: everything in a matching picture must be heard.
        images=[item.jpeg(_picture(item, kinds, 0, n)) for n, kinds in enumerate(candidates)],
        sounds=[item.wav(_recording(item, reference))],
    )
