"""AVL: box the things in a picture that are heard in a recording.

The picture is laid out without knowing which of its sources sound, so alone it favours none of
them. The recording is mono, so it says nothing of where a figure is.
"""

from typing import Any

from avdialog.benchmarks.avi.suite.item import Item, Made
from avdialog.synth import staging
from avdialog.synth.drawings import SOURCES
from avdialog.synth.scene import HEIGHT, WIDTH, Scene

QUESTION = (
    "Find each thing in the picture whose sound is heard in the recording. Leave out things that "
    "are silent, and sounds whose source is not in the picture."
)


def script(item: Item) -> tuple[Scene, dict[str, Any]]:
    """Return the scene, and the label with the boxes of the things that are heard."""
    cast = item.dice("cast")
    company = staging.company(cast)
    first = item.deal("kind", company)
    others = cast.shuffled(kind for kind in company if kind != first)
    # No kind is shown twice: nothing would tell which of the two is sounding.
    seen = [first, *others[: 4 if item.hard else 2]]
    sounding = seen[: item.deal("sounding", (1, 2)) if item.hard else 1]
    # A hard item always has three sounds, of which one or two come from outside the picture.
    heard = [*sounding, *others[4:]][:3] if item.hard else sounding

    picture = item.dice("picture")
    shown = sorted(seen) + staging.any_props(picture, 3 if item.hard else 1)
    figures = staging.arrange(picture, shown, (68, 104) if item.hard else (96, 140))

    sound = item.dice("sound")
    duration, length = (3.0, 0.8) if item.hard else (2.0, 1.6)
    calls = staging.in_turn(sound, cast.shuffled(heard), duration, length)
    noise = staging.any_noise(sound, 0.15 if item.hard else 0.0)

    boxes = {f"{f.kind}_1": list(box) for f in figures if f.kind in sounding and (box := f.box())}
    scene = Scene(staging.any_backdrop(picture), figures, calls, duration, noise)
    return scene, {"bbox": boxes, "original_wh": [WIDTH, HEIGHT]}


def make(item: Item) -> Made:
    scene, answer = script(item)
    return item.made(
        prompt="prompt_avl",
        text=QUESTION,
        options=SOURCES,
        answer=answer,
        images=[item.jpeg(scene)],
        sounds=[item.wav(scene)],
    )
