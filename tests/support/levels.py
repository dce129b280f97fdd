"""Folders in AVI-Bench's layout, and predictions for them."""

import io
import json
import shutil
import wave
from functools import cache

from PIL import Image

from avdialog.benchmarks.avi.tasks import TASK_OF, TASKS
from support.cases import ROOT

GOLDEN = ROOT / "tests" / "data" / "golden"
YES_NO = "options_yes_no"


def row(label, id="0", *, text="What is it?", options=None, prompt=None, **media):
    return {
        "id": id,
        "input": {"question": {"prompt": prompt, "text": text, "options": options}, **media},
        "output": {"question_answer": label},
    }


def rows(labels, **fields):
    return [row(label, str(number), **fields) for number, label in enumerate(labels)]


def folder_path(root, folder):
    stage = TASKS[TASK_OF[folder]].stage.replace("understanding", "understand")
    return root / stage / folder


def write_levels(root, **folders):
    """Write each folder's rows, and a small file for each WAV or JPEG that they name."""
    for folder, entries in folders.items():
        path = folder_path(root, folder)
        path.mkdir(parents=True, exist_ok=True)
        (path / "data.json").write_text(json.dumps(entries))
    fill_media(root)
    return root


def fill_media(root, video=None):
    contents = {".wav": wav(), ".jpg": jpeg(), ".mp4": video}
    for index in root.glob("*/*/data.json"):
        for entry in json.loads(index.read_text()):
            media = entry["input"]
            names = [*(media.get("audio_list") or ()), *(media.get("image_list") or ())]
            for name in filter(None, [*names, media.get("video")]):
                path = index.parent / name
                if contents.get(path.suffix) and not path.exists():
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_bytes(contents[path.suffix])


def golden_with_media(root, video):
    shutil.copytree(GOLDEN / "levels", root)
    fill_media(root, video)
    return root


def write_predictions(root, **folders):
    """A reply of `...` is a null slot."""
    (root / "tasks").mkdir(parents=True, exist_ok=True)
    for folder, replies in folders.items():
        slots = [None if reply is ... else {"predict": reply} for reply in replies]
        (root / "tasks" / f"{folder}.json").write_text(json.dumps(slots))
    return root


def questions(root, count):
    """ASQA rows whose question is their number, and whose answer is yes."""
    sound = ["./input/a.wav"]
    entries = [
        row("yes", str(n), text=f"Question {n}?", options=YES_NO, audio_list=sound)
        for n in range(count)
    ]
    return write_levels(root, ASQA=entries)


@cache
def wav():
    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as file:
        file.setparams((1, 2, 16_000, 0, "NONE", ""))
        file.writeframes(bytes(range(256)) * 8)
    return buffer.getvalue()


@cache
def jpeg():
    buffer = io.BytesIO()
    Image.new("RGB", (32, 24), "red").save(buffer, "JPEG")
    return buffer.getvalue()
