"""Build the open suite at a size (default 100) and at ten times that, and compare the two."""

import sys
import tempfile
from pathlib import Path

from measuring import avdialog


def main(size: int) -> None:
    results = []
    for items in (size, 10 * size):
        with tempfile.TemporaryDirectory() as folder:
            result = avdialog("data", "build", "avi_open", "--size", items, "--out", f"{folder}/d")
            disk = sum(path.stat().st_size for path in Path(folder).rglob("*")) / 1e6
        print(
            f"{items:5} items a task: {result.seconds:6.1f} s, {result.megabytes:5.0f} MB of "
            f"memory, {disk:5.0f} MB on disk",
            flush=True,
        )
        results.append(result)
    small, large = results
    time, memory = large.seconds / small.seconds, large.megabytes / small.megabytes
    print(f"time x{time:.2f}, memory x{memory:.2f}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100)
