"""`--limit 1` on an empty cache, against building one item a task, for each default suite.

    python bench/limit.py [avi] [multi] [partner] [dive] [--rounds 3]

The model is a loopback server that answers at once, so every selected item is rendered and sent.
The two sides take turns, and each figure is the median of the rounds. `first` is the time to the
first request, which is also measured with no limit, in a run that is then interrupted.
"""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from measuring import avdialog
from server import Server, serving

TARGET = 2
#: So that no scoring model is loaded, which a build does not do either.
SETTINGS = {
    "avi": ["--set", "embedding=none"],
    "multi": [],
    "partner": [],
    "dive": [],
}


def run_arguments(name: str, server: Server, folder: Path) -> list[object]:
    """Return a run's arguments, and give it an empty cache."""
    os.environ["AVDIALOG_CACHE"] = tempfile.mkdtemp(dir=folder)
    model = folder / "m.toml"
    model.write_text(f'model = "openai:m"\nbase_url = "{server.url}"\n')
    return ["run", name, "--model", model, "--out", tempfile.mkdtemp(dir=folder), *SETTINGS[name]]


def one_round(name: str, server: Server, folder: Path) -> tuple[float, float, float]:
    """Return the seconds of the build, of the run, and to the run's first request."""
    os.environ["AVDIALOG_CACHE"] = tempfile.mkdtemp(dir=folder)
    out = tempfile.mkdtemp(dir=folder)
    built = avdialog("data", "build", f"{name}_open", "--size", 1, "--out", out)
    server.reset(0)
    limited = avdialog(*run_arguments(name, server, folder), "--limit", 1)
    return built.seconds, limited.seconds, server.figures()["first"] - limited.started


def unlimited(name: str, server: Server, folder: Path) -> tuple[float, float]:
    """Return the seconds to the first request with no limit, and from a Ctrl-C to the exit."""
    command = [sys.executable, "-m", "avdialog", *map(str, run_arguments(name, server, folder))]
    server.reset(0)
    started = time.time()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
        while not (first := server.figures()["first"]):
            if child.poll() is not None:
                sys.exit(f"{command} sent nothing.")
            time.sleep(0.05)
        interrupted = time.time()
        child.send_signal(signal.SIGINT)
    return first - started, time.time() - interrupted


def main(names: list[str], rounds: int) -> None:
    missed = []
    for name in names:
        with tempfile.TemporaryDirectory() as folder, serving() as server:
            figures = [one_round(name, server, Path(folder)) for _ in range(rounds)]
            first_of_all, stop = unlimited(name, server, Path(folder))
        built, limited, first = map(median, zip(*figures, strict=True))
        ratio = median(run / build for build, run, _ in figures)
        print(
            f"{name:8} --size 1: {built:.1f} s; --limit 1: {limited:.1f} s, first {first:.1f} s; "
            f"ratio {ratio:.2f}. No limit: first {first_of_all:.1f} s, stops in {stop:.1f} s",
            flush=True,
        )
        missed += [name] * (ratio > TARGET)
    if missed:
        sys.exit(f"The ratio is past {TARGET} for {', '.join(missed)}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Measure --limit 1 on an empty cache.")
    parser.add_argument("names", nargs="*", help=f"of {', '.join(SETTINGS)}; by default all")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    main(options.names or list(SETTINGS), options.rounds)
