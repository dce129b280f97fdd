"""What can be wrong with rows that are well-formed."""

from collections.abc import Iterator, Mapping, Sequence

from avdialog.benchmarks.avi.schemes.caption import references
from avdialog.benchmarks.avi.tasks import CHECK, TASKS, folder_of
from avdialog.data.check import Finding, MediaFacts
from avdialog.data.items import Item
from avdialog.scoring.answers import normalise

_ONLY_SOUND = {"AMIC", "ASQA"}
_ONLY_PICTURE = {"VMIC", "VSQA"}


def findings(items: Sequence[Item], media: Mapping[str, MediaFacts]) -> Iterator[Finding]:
    """Yield the problems in one task's items. `media` has the files that could be decoded."""
    ids = {(folder_of(item.key), item.hidden.get("id")) for item in items}
    for item in items:
        if item.hidden.get("void"):
            continue
        yield from _media_findings(item, media)
        if not item.hidden:
            continue
        yield from _label_findings(item, media)
        identifier = item.hidden["id"]
        formal = folder_of(item.key), identifier.removeprefix(CHECK)
        if identifier.startswith(CHECK) and formal not in ids:
            yield Finding(
                item, f'it is a check on "{formal[1]}", which no row has.', "correct the id."
            )
        if item.inputs["options_key"] and item.inputs["options"] is None:
            named = f'the options key "{item.inputs["options_key"]}" is not defined.'
            yield Finding(item, named, "correct it, or set it to null.", serious=False)
        if item.hidden.get("inline_options"):
            inline = "its options are an inline list, so the official rules give its task no score."
            yield Finding(item, inline, "use the strict rules, or an official key.", serious=False)


def _media_findings(item: Item, media: Mapping[str, MediaFacts]) -> Iterator[Finding]:
    inputs, video = item.inputs, item.inputs["video"]
    if item.task not in _ONLY_SOUND and not (inputs["images"] or video):
        yield Finding(
            item,
            f"it has no picture, which {item.task} asks about.",
            "give it an image or a video.",
        )
    if item.task in _ONLY_PICTURE or inputs["audios"]:
        return
    if not video:
        yield Finding(
            item, f"it has no sound, which {item.task} asks about.", "give it audio or a video."
        )
    elif video in media and not media[video].has_sound:
        silent = f"{video} has no sound track."
        yield Finding(item, silent, "replace it by a copy with sound.", serious=item.task == "AVM")


def _label_findings(item: Item, media: Mapping[str, MediaFacts]) -> Iterator[Finding]:
    label, scheme = item.hidden["label"], TASKS[item.task].scheme
    names: list[str] = []
    if scheme == "choice":
        names = str(label).split(";") if item.task == "AVSQA" else [str(label)]
    elif scheme == "counting":
        names = list(label)
    elif scheme == "retrieval":
        if beyond := [index for index in label if not 0 <= index < item.hidden["candidates"]]:
            cause = f"the label has index {beyond[0]}, of {item.hidden['candidates']} candidates."
            yield Finding(item, cause, "number the candidates from 0.")
    elif scheme == "caption":
        if not references(label):
            yield Finding(item, "it has no reference caption.", "add one.")
    else:
        yield from _box_findings(item, media)
    options = set(map(normalise, item.inputs["options"] or ()))
    if options and (unlisted := [name for name in names if normalise(name) not in options]):
        cause = f'the label "{unlisted[0]}" is not among the options.'
        yield Finding(item, cause, "correct the label, or add the option.")


def _box_findings(item: Item, media: Mapping[str, MediaFacts]) -> Iterator[Finding]:
    boxes, (width, height) = item.hidden["label"]["bbox"], item.hidden["label"]["original_wh"]
    images = item.inputs["images"]
    if item.task == "AVLG" and set(boxes) != {f"frame_{n}" for n in range(len(images))}:
        cause = f"the label's keys are not frame_0 to frame_{len(images) - 1}."
        yield Finding(item, cause, "give each image one key.")
    for name, (x, y, w, h) in ((name, box) for name, box in boxes.items() if box):
        if min(w, h) <= 0 or min(x, y) < -1 or x + w > width + 1 or y + h > height + 1:
            cause = f"the box {name} is empty or not inside the {width}x{height} picture."
            yield Finding(item, cause, "write it as [x, y, w, h] in pixels.")
    # Boxes are compared as fractions, so a scaled copy of the picture does no harm.
    for w, h in {media[name].size for name in images if name in media}:
        if abs(w * height / (h * width) - 1) > 0.02:
            cause = f"original_wh is {width}x{height}, and the picture is {w}x{h}."
            yield Finding(item, cause, "correct original_wh.", serious=False)
