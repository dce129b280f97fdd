"""The `demo` command: evaluating small models on a few generated items, with no account."""

import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from avdialog.base.imports import require_extras
from avdialog.base.paths import Location
from avdialog.base.progress import print_status
from avdialog.catalog.build import build
from avdialog.data.dataset import INDEX_FILE
from avdialog.engine.run import run
from avdialog.media.decoder import check_decoder
from avdialog.models.tts.espeak import Espeak
from avdialog.reports.export import write_page
from avdialog.reports.overwrite import check_page_path
from avdialog.reports.report import Report, results_of

#: On two cores a model takes three seconds for each picture.
ITEMS_PER_TASK = 1
_PAGE = "report.html"


@dataclass(frozen=True)
class DemoBenchmark:
    """One benchmark's model, settings and tasks in the demo."""

    benchmark: str
    #: A real model that is small enough for a CPU, with its settings and tasks.
    model: str
    settings: Mapping[str, str]
    #: The settings with which the baseline downloads nothing.
    offline: Mapping[str, str]
    tasks: str | None = None


_BENCHMARKS = (
    DemoBenchmark(
        "avi",
        "whisper-smolvlm2",
        # FENSE's own models are several times the size of this one. The signature names it.
        {"embedding": "sentence-transformers/all-MiniLM-L6-v2", "fluency": "none"},
        {"embedding": "none"},
    ),
    DemoBenchmark(
        "multi",
        "whisper-smollm2-espeak",
        {"turns": "3", "recogniser": "hf:openai/whisper-tiny"},
        {"turns": "3"},
        "emotion_recognition,dialogue",
    ),
    DemoBenchmark("partner", "avqa2tts-small", {}, {}),
    # Polled once or twice in each stream, where the default would be every second.
    DemoBenchmark("dive", "whisper-smolvlm2", {"tick": "28", "frames": "1", "sound": "10"}, {}),
)


def demo_page(reports: Mapping[str, Report], out: Location) -> Path:
    return write_page(results_of(reports), Path(out) / _PAGE)


def demo(out: Location, *, quick: bool) -> Iterator[tuple[Path, Report]]:
    """Run the random baseline and, unless `quick`, a real model. Yield each run as it ends."""
    check_page_path(Path(out).expanduser() / _PAGE)
    require_extras("The demo", *(["torch"] if quick else ["torch", "speech"]))
    check_decoder()
    Espeak().check()
    for entry in _BENCHMARKS:
        folder = Path(out).expanduser() / entry.benchmark
        data = folder / "data"
        if not (data / INDEX_FILE).is_file():
            build(f"{entry.benchmark}_open", data, size=ITEMS_PER_TASK)
        models = {"random": "baseline:random"} | ({} if quick else {entry.model: entry.model})
        settings = entry.offline if quick else entry.settings
        for name, model in models.items():
            arguments = ["--data", str(data), "--model", model, "--out", str(folder / name)]
            arguments += ["--tasks", entry.tasks] if entry.tasks else []
            arguments += [
                argument for pair in settings.items() for argument in ("--set", "=".join(pair))
            ]
            print_status(f"avdialog run {entry.benchmark} {shlex.join(arguments)}")
            options: dict[str, Any] = {"data": data, "tasks": entry.tasks, "settings": settings}
            yield folder / name, cast(Report, run(entry.benchmark, model, folder / name, **options))
