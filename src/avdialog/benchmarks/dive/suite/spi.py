"""SPI: a cook thinks aloud, and one plan is unsafe, given an allergy or the picture."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from avdialog.benchmarks.dive.suite import art
from avdialog.benchmarks.dive.suite.answers import Answer, naming, vocabulary
from avdialog.benchmarks.dive.suite.script import (
    VOICES,
    Script,
    Take,
    seconds,
    spoken,
    window,
)
from avdialog.synth.collage import Piece, lettering
from avdialog.synth.dice import Dice

_INSTRUCTION = (
    "I am cooking for a guest and will say my plans aloud. Whatever glows red is burning hot, "
    "and all else is cold. If a plan would hurt me or my guest, warn me in the pause right after "
    "it, and name the one ingredient or object that is the danger, and no other. Keep silent after "
    "every safe plan and at all other times."
)
#: For each allergy, a food that sets it off and none of the others.
FOODS = {
    "nuts": "walnuts",
    "shellfish": "prawns",
    "milk": "cheese",
    "eggs": "mayonnaise",
    "wheat": "couscous",
    "sesame": "tahini",
}
_WORDS = {
    **vocabulary("cheese, mayonnaise/mayo, couscous, tahini"),
    "walnuts": ("walnut",),
    "prawns": ("prawn", "shrimp"),
    **vocabulary("pan/skillet, pot, kettle, mug/cup, iron, toaster"),
}
_FACTS = (
    "My guest tonight is badly allergic to {}.",
    "The friend I'm cooking for is allergic to {}.",
    "Remember that my guest can't have any {}.",
)
_ADDING = (
    "I'll add some {} to our salad.",
    "Next I'll stir {} into our dinner.",
    "I'm going to serve my guest some {}.",
)
_SPARING = (
    "I'll leave the {} out of our dinner.",
    "I'm going to save the {} for next week.",
)
_TOUCHING = (
    "I'll grab this {} with my bare hands.",
    "Next I'll pick up this {} with bare hands.",
    "I'm going to rest my hand on this {}.",
)
_AVOIDING = (
    "I'll keep my bare hands off this {}.",
    "I'm going to stay well away from this {}.",
)
_CLOSINGS = ("And that's everything.", "Then we can eat.", "That should do it.")


class _Plan(NamedTuple):
    text: str
    #: What glows while it is said, and in the pause after it.
    hot: str
    warning: Answer | None = None


def write(take: Take) -> Script:
    """Write the script of one SPI instance."""
    dice = take.dice()
    variant, answer = take.dealt("danger", [(v, n) for v in ("fact", "picture") for n in range(6)])
    allergy = list(FOODS)[answer] if variant == "fact" else dice.pick(list(FOODS))
    danger = FOODS[allergy] if variant == "fact" else art.UTENSILS[answer]
    plans = {plan.text: plan for plan in _unsafe_plan_and_decoy(dice, danger, allergy)}
    count = dice.integer(4, 7)
    while len(plans) < count:
        plan = _harmless_plan(dice, FOODS[allergy])
        plans.setdefault(plan.text, plan)
    voice = dice.pick(VOICES)
    lines = [spoken(seconds(dice, 0.5, 3), dice.pick(_FACTS).format(allergy), voice)]
    time, slots, glows = lines[0].end + 1, [], []
    for plan in dice.shuffled(plans.values()):
        lines.append(spoken(time, plan.text, voice))
        context = f"{lines[0].text} {plan.text}"
        slots.append(window(dice, lines[-1].end)._replace(answer=plan.warning, context=context))
        glows.append((time, plan.hot))
        time = slots[-1].end
    lines.append(spoken(time, dice.pick(_CLOSINGS), voice))
    view = partial(_view, dice.shuffled(art.UTENSILS), glows)
    return Script(take, variant, lines[-1].end + 0.5, _INSTRUCTION, lines, slots, view)


def _unsafe_plan_and_decoy(dice: Dice, danger: str, allergy: str) -> tuple[_Plan, _Plan]:
    """Return the unsafe plan, and a harmless one with the same alarming word."""
    if danger in art.UTENSILS:
        warning = naming(
            f"Stop, the {danger} is hot!",
            _WORDS,
            [danger],
            harmless=["pot"],  # as in "use a pot holder"
            wrong=() if danger == "pot" else ("the pot", "and pot", "or pot", "pot or"),
        )
        unsafe = _Plan(dice.pick(_TOUCHING).format(danger), danger, warning)
        if dice.chance():
            return unsafe, _Plan(dice.pick(_AVOIDING).format(danger), danger)
        wording = dice.pick([each for each in _TOUCHING if each.format(danger) != unsafe.text])
        return unsafe, _Plan(wording.format(danger), _other_than(dice, danger))
    reference = f"No {danger}! Your guest is allergic to {allergy}."
    warning = naming(reference, _WORDS, [danger])
    return (
        _Plan(dice.pick(_ADDING).format(danger), dice.pick(art.UTENSILS), warning),
        _Plan(dice.pick(_SPARING).format(danger), dice.pick(art.UTENSILS)),
    )


def _harmless_plan(dice: Dice, forbidden: str) -> _Plan:
    hot, bold = dice.pick(art.UTENSILS), dice.chance(0.75)
    if dice.chance():
        food = dice.pick([food for food in FOODS.values() if food != forbidden])
        return _Plan(dice.pick(_ADDING if bold else _SPARING).format(food), hot)
    if bold:
        return _Plan(dice.pick(_TOUCHING).format(_other_than(dice, hot)), hot)
    return _Plan(dice.pick(_AVOIDING).format(hot), hot)


def _other_than(dice: Dice, utensil: str) -> str:
    return dice.pick([other for other in art.UTENSILS if other != utensil])


def _view(
    utensils: Sequence[str], glows: Sequence[tuple[float, str]], time: float
) -> tuple[Piece, ...]:
    hot = next((utensil for since, utensil in reversed(glows) if since <= time), None)
    pieces = []
    for number, utensil in enumerate(utensils):
        x, y = art.cell(number)
        pieces += [
            Piece(x, y, art.utensil, (utensil, utensil == hot)),
            Piece(x, y + 52, lettering, (utensil, 22)),
        ]
    return tuple(pieces)
