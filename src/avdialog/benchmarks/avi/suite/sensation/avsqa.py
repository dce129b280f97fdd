"""AVSQA: which plain shapes go with the tones?

The picture is drawn without knowing the answer. The sound follows from both, but the picture's
random order or directions hide the answer in it: whatever the answer is, and however many options
it holds, every soundtrack is as likely.
"""

from collections.abc import Sequence
from dataclasses import replace

from avdialog.benchmarks.avi.suite.item import Item
from avdialog.benchmarks.avi.suite.sensation.asqa import any_hertz
from avdialog.benchmarks.avi.suite.sensation.layout import COLOURS, FORMS, cells, changing, placed
from avdialog.benchmarks.avi.suite.sensation.stimulus import (
    HISS_CHECK,
    SECONDS,
    STAR_CHECK,
    Script,
)
from avdialog.benchmarks.avi.suite.sensation.task import Question, Task
from avdialog.synth.scene import HEIGHT, Span
from avdialog.synth.staging import slots
from avdialog.synth.tones import Tone

_LISTED, _UNLISTED = COLOURS[:3], COLOURS[3:]
_PLACES = ("left", "middle", "right")
_THIRDS = (Span(0.2, 1.2), Span(1.5, 2.5), Span(2.8, 3.8))


def _rests(item: Item, options: Sequence[str], answer: str, fillers: Sequence[str]) -> list[str]:
    """Pick the two turns without a beep: those of the wrong options, and fillers to make up two."""
    dice = item.dice("rests")
    wrong = [option for option in options if option not in answer.split(";")]
    return dice.shuffled([*wrong, *dice.shuffled(fillers)][:2])


def _beeps(item: Item, turns: Sequence[Span], margin: float) -> list[Tone]:
    dice = item.dice("sound")
    hertz = any_hertz(dice)
    return [
        Tone(Span(start + margin, end - margin), any_hertz(dice) if item.hard else hertz, 1.5)
        for start, end in turns
    ]


def _appearance(item: Item, answer: str) -> Script:
    """Script five colours in turn, three of them with a beep. Hard ones share the screen."""
    dice = item.dice("picture")
    free = cells(dice, 4, 3)
    turns = dict(zip(dice.shuffled(COLOURS), slots(SECONDS, len(COLOURS)), strict=True))
    shown = list(turns.items())
    if item.hard:
        shown += [(dice.pick(_UNLISTED), turn) for turn in turns.values()]
    sizes = (32, 48) if item.hard else (72, 96)
    marks = [
        replace(
            placed(dice, dice.pick(FORMS), colour, free.pop(), dice.integer(*sizes)), shown=(turn,)
        )
        for colour, turn in shown
    ]
    rests = _rests(item, _LISTED, answer, _UNLISTED)
    sounding = [turn for colour, turn in turns.items() if colour not in rests]
    return Script(marks, free, _beeps(item, sounding, 0.3 if item.hard else 0.15))


def _pulse(item: Item, answer: str) -> Script:
    """Script one pulse of each shape, or two in a hard video, where a wrong one misses one beep."""
    dice = item.dice("picture")
    free = cells(dice, 3, 2)
    if item.hard:
        rounds = [dice.shuffled([*FORMS, "nobody"]) for _ in range(2)]
        rests = _rests(item, FORMS, answer, ["nobody"] * 2)
        order = [who for cast in rounds for who in cast]
        silent = [who == rest for cast, rest in zip(rounds, rests, strict=True) for who in cast]
    else:
        order = dice.shuffled([*FORMS, "nobody", "nothing"])
        rests = _rests(item, FORMS, answer, ["nobody", "nothing"])
        silent = [who in rests for who in order]
    turns = [Span(start + 0.1, end - 0.1) for start, end in slots(SECONDS, len(order))]
    marks = []
    for form, colour in zip(FORMS, dice.sample(COLOURS, len(FORMS)), strict=True):
        large = dice.integer(84, 120)
        mark = placed(dice, form, colour, free.pop(), large)
        swollen = mark.poses[0]
        resting = swollen._replace(size=round(large * (0.7 if item.hard else 0.5)))
        poses = [
            pose._replace(time=time)
            for who, (start, end) in zip(order, turns, strict=True)
            if who == form
            for pose, time in (
                (resting, start - 0.09),
                (swollen, start),
                (swollen, end),
                (resting, end + 0.09),
            )
        ]
        marks.append(replace(mark, poses=tuple(poses)))
    sounding = [turn for turn, rest in zip(turns, silent, strict=True) if not rest]
    return Script(marks, free, _beeps(item, sounding, 0.0))


def _turns(item: Item, options: Sequence[str], answer: str) -> list[tuple[str, Span, int, int]]:
    """Return each option's turn, with the signs of the change seen and of the change heard."""
    dice, right = item.dice("changes"), answer.split(";")
    signs = [dice.pick((-1, 1)) for _ in options]
    return [
        (option, span, sign, sign if option in right else -sign)
        for option, span, sign in zip(dice.shuffled(options), _THIRDS, signs, strict=True)
    ]


def _pitch(item: Item, answer: str) -> Script:
    """Script shapes that move during tones.

    Hard shapes also drift, and hard tones swell or fade.
    """
    dice, sound = item.dice("picture"), item.dice("sound")
    free, marks, tones = cells(dice, 3, 2), [], []
    for colour, span, seen, heard in _turns(item, _LISTED, answer):
        size = dice.integer(44, 56)
        travel = (dice.pick((-60, 60)), -seen * 44) if item.hard else (0, -seen * 100)
        form = dice.pick(FORMS)
        marks.append(changing(dice, form, colour, free.pop(), (size, size), span, travel))
        glide, swell = (3, sound.pick((-8, 8))) if item.hard else (10, 0)
        tones.append(Tone(span, any_hertz(sound), 1.5, heard * glide, swell))
    return Script(marks, free, tones)


def _loudness(item: Item, answer: str) -> Script:
    """Script circles in the middle row that change size during tones. Hard tones also glide."""
    dice, sound = item.dice("picture"), item.dice("sound")
    grid, marks, tones = cells(dice, 3, 3), [], []
    row = sorted(cell for cell in grid if cell.y == HEIGHT // 3)
    for place, span, seen, heard in _turns(item, _PLACES, answer):
        small = dice.integer(44, 66) if item.hard else dice.integer(32, 42)
        large = round(small * (1.45 if item.hard else 2.4))
        sizes = (small, large) if seen > 0 else (large, small)
        cell = row[_PLACES.index(place)]
        marks.append(changing(dice, "circle", dice.pick(COLOURS), cell, sizes, span))
        swell, glide = (10, sound.pick((-2, 2))) if item.hard else (20, 0)
        tones.append(Tone(span, any_hertz(sound), 1.4, glide, heard * swell))
    return Script(marks, [cell for cell in grid if cell not in row], tones)


TASK = Task(
    "video",
    (
        Question(
            "appearance",
            "Shapes come and go. Of the red, the green and the blue shape, which are on screen "
            "while a beep sounds? Give all that apply.",
            _LISTED,
            _appearance,
        ),
        Question(
            "pulse",
            "Three shapes pulse: they swell for a moment. Which of them have a beep at the same "
            "time as every one of their pulses? Give all that apply.",
            FORMS,
            _pulse,
        ),
        Question(
            "pitch",
            "Three shapes move in turn, each during a tone. Which of them go the same way as the "
            "pitch of their tone, up as it rises or down as it falls? Give all that apply.",
            _LISTED,
            _pitch,
        ),
        Question(
            "loudness",
            "Three circles change size in turn, each during a tone. Which of them follow the "
            "loudness of their tone, growing as it gets louder or shrinking as it gets quieter? "
            "Give all that apply.",
            _PLACES,
            _loudness,
        ),
    ),
    {"hiss": HISS_CHECK, "star": STAR_CHECK},
    prompt="prompt_avsqa",
    several=True,
)
