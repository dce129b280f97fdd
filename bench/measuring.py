"""Time and peak memory of a whole command."""

import resource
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
    # Through a small process, since a child inherits its parent's peak memory.
    done = subprocess.run([sys.executable, __file__, *map(str, arguments)], capture_output=True)
    if done.returncode:
        sys.exit(f"{arguments} failed:\n{done.stderr.decode()[-2000:]}")
    return Measured(*map(float, done.stdout.split()))


def avdialog(*arguments: object) -> Measured:
    return measure("-m", "avdialog", *arguments)


if __name__ == "__main__":
    started = time.time()
    subprocess.run([sys.executable, *sys.argv[1:]], stdout=subprocess.DEVNULL, check=True)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    print(started, time.time() - started, peak * (1 if sys.platform == "darwin" else 1024) / 1e6)
