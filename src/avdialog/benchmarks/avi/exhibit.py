"""An item's answer as a person would want to see it."""

from avdialog.benchmarks.avi.schemes.caption import references
from avdialog.benchmarks.avi.tasks import TASKS
from avdialog.benchmarks.shown import Exhibit, Mark
from avdialog.data.items import Item
from avdialog.scoring.boxes import from_xywh, scaled


def exhibit(item: Item) -> Exhibit:
    """Return an item's reference answer for display, with its boxes or candidates marked."""
    label, tag = item.hidden["label"], str(item.hidden.get("subtask") or "")
    match TASKS[item.task].scheme:
        case "counting":
            return Exhibit(", ".join(f"{n} × {kind}" for kind, n in label.items()) or "none", tag)
        case "caption":
            return Exhibit("\n".join(references(label)), tag)
        case "retrieval":
            column = "audios" if item.task == "VAR" else "images"
            return Exhibit(str(label), tag, [Mark(column, index) for index in label])
        case "choice":
            return Exhibit("none: a void check" if item.hidden.get("void") else str(label), tag)
    width, height = label["original_wh"]
    boxes = {n: scaled(from_xywh(b), 1 / width, 1 / height) for n, b in label["bbox"].items() if b}
    if item.task == "AVL":
        marks = [Mark("images", 0, box, name) for name, box in boxes.items()]
        return Exhibit(", ".join(boxes) or "none", tag, marks)
    frames = (n for n in range(len(item.inputs["images"])) if f"frame_{n}" in boxes)
    marks = [Mark("images", n, boxes[f"frame_{n}"]) for n in frames]
    return Exhibit(f"boxed in {len(boxes)} of {len(label['bbox'])} frames", tag, marks)
