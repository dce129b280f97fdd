"""AVLG: follow, through ten frames, a thing that is described only by its sound.

All the sources move and go missing alike, and the picture is laid out without knowing which is
the target. The recording is mono, so it says nothing of where a figure is.
"""

from dataclasses import replace
from typing import Any

from avdialog.benchmarks.avi.suite.item import Item, Made
from avdialog.benchmarks.avi.suite.staged import staged
from avdialog.synth import motion, staging
from avdialog.synth.dice import Dice
from avdialog.synth.scene import HEIGHT, WIDTH, Figure, Scene, Span

_EASY_CLUE = "Find the thing that is heard in the recording."
_HARD_CLUE = "Three things are heard in turn. Find the one that is heard {}."
_INSTRUCTION = "Box it in every frame that shows it, whether or not it is sounding at that moment."
_ORDINALS = ("first", "second", "last")
_FRAMES = 10
# More would reward the reply that finds nothing.
_MOST_MISSING = 3


def frame_times(seconds: float) -> list[float]:
    return [seconds * (n + 0.5) / _FRAMES for n in range(_FRAMES)]


def script(item: Item) -> tuple[Scene, str, Figure]:
    """Return the scene, the sentence that identifies the target, and the target."""
    cast, picture = item.dice("cast"), item.dice("picture")
    company = staging.company(cast)
    kind = item.deal("kind", company)
    others = cast.sample([other for other in company if other != kind], 4 if item.hard else 2)
    if item.hard:
        turn = item.deal("turn", range(len(_ORDINALS)))
        heard, clue = [*others[:turn], kind, *others[turn:2]], _HARD_CLUE.format(_ORDINALS[turn])
    else:
        heard, clue = [kind], _EASY_CLUE
    seconds, sizes = (3.0, (68, 96)) if item.hard else (2.0, (92, 112))
    shown = sorted([kind, *others]) + staging.any_props(picture, 0 if item.hard else 1)
    figures = [
        replace(figure, shown=_with_a_gap(picture, seconds))
        for figure in motion.circling(picture, shown, sizes, frame_times(seconds))
    ]
    return staged(item, figures, heard, seconds), clue, figures[shown.index(kind)]


def _with_a_gap(dice: Dice, seconds: float) -> tuple[Span, Span]:
    """Return the spans before and after a random run of missing frames, which may be empty."""
    missing = dice.integer(0, _MOST_MISSING)
    first = dice.integer(0, _FRAMES - missing)
    step = seconds / _FRAMES
    return Span(0.0, first * step), Span((first + missing) * step, seconds)


def label(target: Figure, seconds: float) -> dict[str, Any]:
    """Return the official label: the target's box in each frame, or None where it is missing."""
    boxes = (target.box(time) for time in frame_times(seconds))
    frames = {f"frame_{n}": list(box) if box else None for n, box in enumerate(boxes)}
    return {"bbox": frames, "original_wh": [WIDTH, HEIGHT]}


def make(item: Item) -> Made:
    scene, clue, target = script(item)
    return item.made(
        prompt="prompt_avlg",
        text=f"{clue} {_INSTRUCTION}",
        options=None,
        answer=label(target, scene.duration),
        images=item.jpegs(scene, frame_times(scene.duration)),
        sounds=[item.wav(scene)],
    )
