"""Time and peak memory of a whole command."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass


@dataclass(frozen=True)
class Measured:
    #: When it was started, by the clock of `time.time`.
    started: float
    seconds: float
    megabytes: float


def measure(*arguments: object) -> Measured:
    """Run Python with `arguments` in a process of its own."""
    started = time.time()
    child = subprocess.Popen(
        [sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )
    said = child.stderr.read().decode() if child.stderr else ""
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        sys.exit(f"{arguments} ended with status {child.returncode}:\n{said[-2000:]}")
    unit = 1 if sys.platform == "darwin" else 1024
    return Measured(started, time.time() - started, usage.ru_maxrss * unit / 1e6)


def avdialog(*arguments: object) -> Measured:
    return measure("-m", "avdialog", *arguments)
