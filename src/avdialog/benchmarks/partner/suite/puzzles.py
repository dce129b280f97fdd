"""The slides of `partner_open`, the questions about them and their accepted answers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from avdialog.synth.images import PlainShape
from avdialog.synth.rng import StableRandom
from avdialog.synth.scene import WIDTH, Pose, TimeSpan
from avdialog.synth.words import join_phrases, with_article

# Each answer's spellings. None is a word that a right reply could hold by chance, as "one",
# "round" and "cross" are. Each table has an even length, so that it deals out in pairs.
_COLOURS = {
    **{name: (name,) for name in ("red", "orange", "yellow", "green", "blue")},
    "purple": ("purple", "violet"),
}
_FORMS = {
    "circle": ("circle", "circular", "disc"),
    "square": ("square", "rectangle"),
    "triangle": ("triangle", "triangular"),
    "star": ("star",),
}
_COUNTS = {word: (word, str(n)) for n, word in enumerate(("two", "three", "four", "five"), 2)}
# So many that neither this number nor how many vanish is a possible answer. A reply that shows
# its subtraction then names no rival.
_AT_FIRST = 10


@dataclass(frozen=True)
class Slide:
    """The shapes on a slide, and the facts that they show."""

    marks: tuple[PlainShape, ...]
    #: Each fact, and the second at which it can be seen.
    evidence: tuple[tuple[str, float], ...]
    #: The form that the question names, if it names one.
    form: str = ""


@dataclass(frozen=True)
class Puzzle:
    """One type of question about a slide. Texts may hold `{form}`, and replies `{answer}` too."""

    answers: Mapping[str, tuple[str, ...]]
    #: Draws the slide from the RNG that twins share, its time span, its answer and its twin's.
    slide: Callable[[StableRandom, TimeSpan, str, str], Slide]
    #: Said while the slide is shown, by the person who asks.
    questions: tuple[str, ...]
    #: Said while it is shown, by the role, who is asked one of `late_questions` in the end.
    pointers: tuple[str, ...]
    late_questions: tuple[str, ...]
    replies: tuple[str, ...]


def _colour_slide(rng: StableRandom, shown: TimeSpan, answer: str, rival: str) -> Slide:
    """Draw a colour slide. Twins swap two colours, so only the named form tells them apart."""
    forms = rng.sample(list(_FORMS), 3)
    third = rng.pick([colour for colour in _COLOURS if colour not in (answer, rival)])
    marks = tuple(
        PlainShape(form, colour, (Pose(0, x, rng.integer(80, 210), 100),), shown=(shown,))
        for form, colour, x in zip(
            forms, (answer, rival, third), rng.shuffled(_columns(3)), strict=True
        )
    )
    others = join_phrases([with_article(f"{mark.colour} {mark.kind}") for mark in marks[1:]])
    fact = f"The {forms[0]} is {answer}. The slide also shows {others}."
    return Slide(marks, ((fact, _at(shown, 0.5)),), forms[0])


def _motion_slide(rng: StableRandom, shown: TimeSpan, answer: str, rival: str) -> Slide:
    """Draw a slide on which one shape moves throughout, so any two frames tell which it is."""
    colours = rng.sample(list(_COLOURS), len(_FORMS))
    marks, way = [], ""
    for form, colour, x in zip(rng.shuffled(_FORMS), colours, _columns(4), strict=True):
        start, end = rng.shuffled((rng.integer(50, 70), rng.integer(220, 240)))
        poses = (Pose(shown.start, x, start, 80), Pose(shown.end, x, end, 80))
        if form == answer:
            way = f"The {colour} {form} moves {'down' if end > start else 'up'}."
        marks.append(
            PlainShape(form, colour, poses if form == answer else poses[:1], shown=(shown,))
        )
    still = join_phrases(
        [f"the {mark.colour} {mark.kind}" for mark in marks if mark.kind != answer]
    )
    return Slide(tuple(marks), ((f"{way} {still.capitalize()} stay still.", _at(shown, 0.5)),))


def _vanishing_slide(rng: StableRandom, shown: TimeSpan, answer: str, rival: str) -> Slide:
    places = rng.sample([(x, y) for x in _columns(4) for y in (52, 146, 240)], _AT_FIRST)
    staying = int(_COUNTS[answer][1])
    first_half = TimeSpan(shown.start, _at(shown, 0.5))
    marks = tuple(
        PlainShape(
            rng.pick(list(_FORMS)),
            rng.pick(list(_COLOURS)),
            (Pose(0, x, y, 68),),
            shown=(shown if number < staying else first_half,),
        )
        for number, (x, y) in enumerate(places)
    )
    before = f"The slide shows {_AT_FIRST} shapes at first."
    after = f"{_AT_FIRST - staying} of them vanish, and {staying} remain."
    return Slide(marks, ((before, _at(shown, 0.25)), (after, _at(shown, 0.75))))


def _columns(count: int) -> list[int]:
    return [WIDTH * (2 * number + 1) // (2 * count) for number in range(count)]


def _at(span: TimeSpan, share: float) -> float:
    return span.start + share * (span.end - span.start)


PUZZLES = {
    "recognition": Puzzle(
        _COLOURS,
        _colour_slide,
        questions=(
            "Have a look at the shapes on this slide for me. What colour is the {form}?",
            "Here is a new slide, but my screen is dim. Which colour does the {form} have?",
            "Now, I am putting a slide up for you. Tell me, what colour is that {form}?",
        ),
        pointers=(
            "Hi! Have a good look at the shapes on this slide, before I take it away.",
            "Hello! Here is my slide. Try to remember what all these shapes look like.",
        ),
        late_questions=(
            "On the slide you showed, what colour was the {form}?",
            "Remind me, what colour was the {form} on your slide?",
        ),
        replies=(
            "The {form}? That would be {answer}.",
            "Oh, the {form} on the slide is {answer}.",
            "It's {answer}, a nice bright {answer} {form}.",
        ),
    ),
    "comprehension": Puzzle(
        _FORMS,
        _motion_slide,
        questions=(
            "Watch this slide closely for a moment. What shape is the one that just moved?",
            "Here comes a slide, so keep watching. The one that just moved, what shape is it?",
            "Look, something is on the move on this slide. Which shape would you call that?",
        ),
        pointers=(
            "Hi! Watch this slide closely, because something on it is moving right now.",
            "Hello! Here is my slide. Keep an eye on the one that is on the move.",
        ),
        late_questions=(
            "On your slide, what shape was the one that moved?",
            "Remind me, which shape moved on the slide you showed?",
        ),
        replies=(
            "That was the {answer}. The others stayed put.",
            "Oh, the one that moved is the {answer}.",
            "It was the {answer} that slid along.",
        ),
    ),
    "reasoning": Puzzle(
        _COUNTS,
        _vanishing_slide,
        questions=(
            "Watch this slide, as some of the shapes will vanish. So, how many are left?",
            "Here is a slide full of shapes, and there some go. How many of them remain?",
            "Look at all these shapes. Oh, some have gone! How many are still there?",
        ),
        pointers=(
            "Hi! Watch this slide, as some of the shapes will vanish. See what is left.",
            "Hello! Here is my slide. Some shapes disappear, so note what stays behind.",
        ),
        late_questions=(
            "When some shapes vanished, how many stayed on your slide?",
            "On your slide, how many shapes stayed when the rest went?",
        ),
        replies=(
            "Just {answer} of them stayed.",
            "I make it {answer}. The rest vanished.",
            "That leaves {answer} shapes on the slide.",
        ),
    ),
}
