"""AVH and VAH: is a thing seen, whatever is heard, and is it heard, whatever is seen?

The thing is seen, heard, both or neither equally often. Where it is missing a stand-in takes its
place, so the other sense, and the amount of picture and sound, stay exactly as they were.
"""

from avdialog.benchmarks.avi.suite.item import GeneratedItem, ItemSpec, build_scene
from avdialog.synth import layout
from avdialog.synth.drawings import SOURCES
from avdialog.synth.scene import Scene, TimeSpan
from avdialog.synth.words import a_sound, a_thing

OPTIONS = ("yes", "no")

# Kinds that one could fairly call by each other's name: a telephone has a bell, for one.
_FAMILIES = ({"ambulance", "car"}, {"bell", "clock", "telephone"})
_EASY_SECONDS, _HARD_SECONDS = 2.0, 3.0


def script(item: ItemSpec, kind: str, *, seen: bool, heard: bool) -> Scene:
    """Return a scene in which `kind` is seen, heard, both or neither."""
    cast, picture = item.rng("cast"), item.rng("picture")
    family = next((kinds for kinds in _FAMILIES if kind in kinds), {kind})
    for_eye, for_ear, *others = cast.shuffled(
        k for k in layout.compatible_sources(cast) if k not in family
    )
    shown = [kind if seen else for_eye, *others[: 3 if item.hard else 1]]
    sounds = cast.shuffled([kind if heard else for_ear, *others[: 2 if item.hard else 1]])
    if not item.hard:
        shown += layout.random_props(picture, 1)
        figures = layout.arrange(picture, shown, (96, 128), duration=_EASY_SECONDS)
        return build_scene(item, figures, sounds, _EASY_SECONDS)
    # Each source is on screen for a third of the clip, which is two frames even if eight are taken.
    thirds = layout.equal_spans(_HARD_SECONDS, 3)
    spans: list[TimeSpan | None] = [*picture.shuffled([*thirds, picture.pick(thirds)]), None, None]
    shown += layout.random_props(picture, 2)
    figures = layout.arrange(picture, shown, (68, 96), spans, _HARD_SECONDS)
    return build_scene(item, figures, sounds, _HARD_SECONDS)


def _draw_question(item: ItemSpec) -> tuple[str, str, bool]:
    """Return the answer, the kind that is asked about, and whether the other modality has it."""
    answer = item.deal("answer", OPTIONS)
    kind = item.deal_within(answer, len(OPTIONS), "kind", SOURCES)
    return answer, kind, item.deal_within(answer, len(OPTIONS), "lure", (True, False))


def make_avh(item: ItemSpec) -> GeneratedItem:
    answer, kind, lure = _draw_question(item)
    return item.made(
        prompt="prompt_avh",
        text=f"Can you see {a_thing(kind)} at any point in the video?",
        options=OPTIONS,
        answer=answer,
        video=item.mp4(script(item, kind, seen=answer == "yes", heard=lure)),
    )


def make_vah(item: ItemSpec) -> GeneratedItem:
    answer, kind, lure = _draw_question(item)
    return item.made(
        prompt="prompt_vah",
        text=f"Can you hear {a_sound(kind)} at any point in the video?",
        options=OPTIONS,
        answer=answer,
        video=item.mp4(script(item, kind, seen=lure, heard=answer == "yes")),
    )
