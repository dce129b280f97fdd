"""`demo`: the main job on a few generated items, with no account."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from avdialog.api import Location
from avdialog.api.building import build
from avdialog.api.running import run
from avdialog.base.progress import say
from avdialog.data.index import INDEX

MODEL = "whisper-smolvlm2"
ITEMS_PER_TASK = 2


def demo(out: Location, *, quick: bool) -> Iterator[tuple[Path, dict[str, Any]]]:
    """Run the random baseline and, unless `quick`, a real model. Yield each run as it ends."""
    folder = Path(out).expanduser()
    data = folder / "data"
    if not (data / INDEX).is_file():
        build("avi_open", data, size=ITEMS_PER_TASK)
    models = {"random": "baseline:random"} | ({} if quick else {MODEL: MODEL})
    for name, model in models.items():
        say(f"avdialog run avi --data {data} --model {model} --out {folder / name}")
        yield folder / name, run("avi", model, folder / name, data=data)
