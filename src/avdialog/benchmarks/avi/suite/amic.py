"""AMIC: name the kinds of source in a recording, and count the sources of each."""

from collections import Counter
from dataclasses import replace

from avdialog.benchmarks.avi.suite.item import Item, Made
from avdialog.synth import staging
from avdialog.synth.drawings import SOURCES
from avdialog.synth.scene import REGISTERS, Call, Scene

QUESTION = (
    "Which of the listed kinds of thing can be heard, and how many different ones of each kind? "
    "Count the things, not the times they sound. They take turns, and each keeps its own pitch: "
    "a sound that comes back at the same pitch is the same thing, and one clearly higher "
    "or lower is another. One turn may hold several quick notes, beats or words."
)

# Every clip has the same length and number of turns, so neither tells how many sources it has.
_AMIC_SECONDS = 6.0
_AMIC_TURNS = 6
# How many sources there are of each kind.
_AMIC_EASY = ((1,), (2,), (1, 1), (2, 1), (3,))
_AMIC_HARD = ((2, 2), (3, 1), (3, 2), (2, 1, 1), (2, 2, 1), (3, 1, 1))


def script(item: Item) -> tuple[Scene, dict[str, int]]:
    """Return the recording's scene, and the number of sources of each kind."""
    dice = item.dice("sound")
    counts = item.deal("counts", _AMIC_HARD if item.hard else _AMIC_EASY)
    first = item.deal("kind", SOURCES)
    kinds = [first, *staging.other_sources(dice, [first], len(counts) - 1)]
    spans = [staging.within(dice, slot) for slot in staging.slots(_AMIC_SECONDS, _AMIC_TURNS)]
    sources: list[Call] = []
    for kind, count in zip(kinds, counts, strict=True):
        registers = dice.sample(REGISTERS, count)
        sources += [staging.any_call(dice, kind, spans[0], register) for register in registers]
    turns = dice.shuffled((dice.shuffled(sources) * _AMIC_TURNS)[:_AMIC_TURNS])
    calls = tuple(replace(source, span=span) for source, span in zip(turns, spans, strict=True))
    noise = staging.any_noise(dice, 0.15 if item.hard else 0.0)
    answer = dict(sorted(Counter(source.kind for source in sources).items()))
    return Scene(calls=calls, duration=_AMIC_SECONDS, noise=noise), answer


def make(item: Item) -> Made:
    scene, answer = script(item)
    return item.made(
        prompt="prompt_amic",
        text=QUESTION,
        options=SOURCES,
        answer=answer,
        sounds=[item.wav(scene)],
    )
