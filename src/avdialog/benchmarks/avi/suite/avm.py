"""AVM: does a soundtrack belong to a video?

The picture, and the times and pitches of the sounds, are drawn without knowing the answer. A
mismatch changes only which kinds are heard, and those are an even draw either way.
"""

from avdialog.benchmarks.avi.suite.item import Item, Made
from avdialog.synth import staging
from avdialog.synth.scene import Scene, Span

QUESTION = (
    "Does the soundtrack match the video? It matches if every sound, apart from any steady "
    "background noise, belongs to a kind of thing that is on screen while that sound is heard. "
    "Things on screen may stay silent."
)
OPTIONS = ("yes", "no")

# Three turns of whole frames each.
_SECONDS = 3.9
_TURNS = (Span(0.0, 1.3), Span(1.3, 2.6), Span(2.6, 3.9))


def script(item: Item, matched: bool) -> Scene:
    """Return a scene whose soundtrack does or does not match its video."""
    return _hard_avm_scene(item, matched) if item.hard else _easy_avm_scene(item, matched)


def _easy_avm_scene(item: Item, matched: bool) -> Scene:
    """Keep two sources on screen. One sound is heard twice: theirs, or an unseen source's."""
    picture, sound, cast = item.dice("picture"), item.dice("sound"), item.dice("cast")
    *seen, unseen = cast.sample(staging.company(cast), 3)
    shown = sorted(seen) + staging.any_props(picture, 1)
    figures = staging.arrange(picture, shown, (96, 128), duration=_SECONDS)
    kind = seen[0] if matched else unseen
    calls = tuple(
        staging.any_call(sound.fork("source"), kind, staging.within(sound, slot, 1.6))
        for slot in staging.slots(_SECONDS, 2)
    )
    return Scene(staging.any_backdrop(picture), figures, calls, _SECONDS)


def _hard_avm_scene(item: Item, matched: bool) -> Scene:
    """Show sources in successive pairs, of which one of each pair sounds.

    A mismatch swaps two of the sounds, so all that is heard is still seen, but at the wrong time.
    """
    picture, sound, cast = item.dice("picture"), item.dice("sound"), item.dice("cast")
    kinds = cast.sample(staging.company(cast), 2 * len(_TURNS))
    heard, silent = kinds[: len(_TURNS)], kinds[len(_TURNS) :]
    shown = [kind for pair in zip(heard, silent, strict=True) for kind in sorted(pair)]
    spans = [turn for turn in _TURNS for _ in range(2)]
    shown += staging.any_props(picture, 2)
    figures = staging.arrange(picture, shown, (76, 104), [*spans, None, None], _SECONDS)
    if not matched:
        one, other = cast.sample(range(len(_TURNS)), 2)
        heard[one], heard[other] = heard[other], heard[one]
    # The margin keeps a sound clear of the changes, for a model that gets only a few frames.
    calls = tuple(
        staging.any_call(sound, kind, staging.within(sound, turn, margin=0.2))
        for kind, turn in zip(heard, _TURNS, strict=True)
    )
    noise = staging.any_noise(sound, 0.15)
    return Scene(staging.any_backdrop(picture), figures, calls, _SECONDS, noise)


def make(item: Item) -> Made:
    answer = item.deal("answer", OPTIONS)
    return item.made(
        prompt="prompt_avm",
        text=QUESTION,
        options=OPTIONS,
        answer=answer,
        video=item.mp4(script(item, answer == "yes")),
    )
