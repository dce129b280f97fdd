"""VMIC: name the kinds of thing in a picture, and count each."""

from avdialog.benchmarks.avi.suite.item import Item, Made
from avdialog.synth import staging
from avdialog.synth.drawings import SOURCES
from avdialog.synth.scene import Scene

QUESTION = (
    "Which of the listed kinds of thing are in the picture, and how many of each kind? Count "
    "every one, whatever its colour or size, and leave out things that are not listed. An "
    "ambulance does not count as a car."
)

# How many figures there are of each kind.
_VMIC_EASY = ((1,), (2,), (3,), (4,), (1, 1), (2, 1), (2, 2), (3, 1), (3, 2))
_VMIC_HARD = (
    (6, 3, 1),
    (5, 4, 2),
    (7, 2, 2),
    (4, 3, 3),
    (5, 3, 2, 1),
    (4, 4, 2, 1),
    (3, 3, 2, 2, 1),
)
# Props make up the number, so that neither clutter nor the file's size tells the count.
_EASY_FIGURES, _HARD_FIGURES = 6, 15


def script(item: Item) -> tuple[Scene, dict[str, int]]:
    """Return the picture's scene, and the number of figures of each kind."""
    dice = item.dice("picture")
    counts = item.deal("counts", _VMIC_HARD if item.hard else _VMIC_EASY)
    first = item.deal("kind", SOURCES)
    kinds = [first, *staging.other_sources(dice, [first], len(counts) - 1)]
    answer = dict(sorted(zip(kinds, counts, strict=True)))
    shown = [kind for kind, count in answer.items() for _ in range(count)]
    shown += staging.any_props(dice, (_HARD_FIGURES if item.hard else _EASY_FIGURES) - len(shown))
    figures = staging.arrange(dice, shown, (56, 84) if item.hard else (88, 128))
    return Scene(staging.any_backdrop(dice), figures), answer


def make(item: Item) -> Made:
    scene, answer = script(item)
    return item.made(
        prompt="prompt_vmic",
        text=QUESTION,
        options=SOURCES,
        answer=answer,
        images=[item.jpeg(scene)],
    )
