"""`demo`: the main job on a few generated items, with no account."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from avdialog.api import Location
from avdialog.api.building import build
from avdialog.api.running import run
from avdialog.base.progress import say
from avdialog.data.index import INDEX

MODEL = "whisper-smolvlm2"
#: On two cores the model takes three seconds for each picture.
ITEMS_PER_TASK = 1
#: FENSE's own models are several times the size of this one. The signature names the choice.
SMALL_FENSE = {"embedding": "sentence-transformers/all-MiniLM-L6-v2", "fluency": "none"}


def demo(out: Location, *, quick: bool) -> Iterator[tuple[Path, dict[str, Any]]]:
    """Run the random baseline and, unless `quick`, a real model. Yield each run as it ends."""
    folder = Path(out).expanduser()
    data = folder / "data"
    if not (data / INDEX).is_file():
        build("avi_open", data, size=ITEMS_PER_TASK)
    models = {"random": "baseline:random"} | ({} if quick else {MODEL: MODEL})
    settings = {"embedding": "none"} if quick else SMALL_FENSE
    for name, model in models.items():
        words = ["--data", str(data), "--model", model, "--out", str(folder / name)]
        words += [word for pair in settings.items() for word in ("--set", "=".join(pair))]
        say(f"avdialog run avi {shlex.join(words)}")
        yield folder / name, run("avi", model, folder / name, data=data, settings=settings)
