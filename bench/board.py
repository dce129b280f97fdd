"""A board's start with and without cached scores, and how fast it refuses a file.

python bench/board.py [ENTRIES]
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import avdialog
from avdialog.leaderboard.board import open_board
from avdialog.leaderboard.submission_file import MAX_JSON_BYTES
from support.board_page import call
from support.boards import edited, references, scored_run, submitted
from support.server import free_port

#: In each of two tasks, which makes about as many as AVI-Bench has.
ITEMS = 3000


def start(folder: Path) -> tuple[float, float]:
    """From the command to a page that is being served, and to its first overview and table."""
    words = ["leaderboard", "--results", folder / "results", "--data", folder / "data"]
    words += ["--port", str(free_port())]
    began = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, "-m", "avdialog", *words], stdout=subprocess.PIPE, text=True
    ) as board:
        try:
            url = board.stdout.readline().strip()
            served = time.perf_counter() - began
            for view in (["overview"], ["table", "avi", *[""] * 5]):
                assert "model 0" in call(url, *view)[1]
            return served, time.perf_counter() - began
        finally:
            board.terminate()


def refusals(folder: Path, file: Path) -> None:
    def other_data(record):
        record["manifest"]["data"]["tasks"]["AVH"]["fingerprint"] = "0" * 16

    def written(name, content):
        (folder / name).write_bytes(content)
        return folder / name

    board = open_board(folder / "none", [folder / "data"])
    files = {
        "other data": edited(file, other_data),
        "a repeated id": edited(file, lambda r: r["replies"].append(r["replies"][0])),
        "a newer format": edited(file, lambda r: r.update(format=2)),
        "too large": written("large", b" " * (MAX_JSON_BYTES + 1)),
        "64 MiB of nesting": written("deep", b"[" * MAX_JSON_BYTES),
        "64 MiB of values": written("wide", b"[" + b"0," * (MAX_JSON_BYTES // 2 - 1)),
    }
    for what, each in files.items():
        began = time.perf_counter()
        try:
            board.submit(each)
        except avdialog.InputError:
            print(f"refused {what}: {time.perf_counter() - began:.2f} s")
        else:
            raise SystemExit(f"accepted {what}")


def main(entries: int) -> None:
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        os.environ["AVDIALOG_CACHE"] = str(folder / "cache")
        run = scored_run(references(folder / "data", ITEMS), folder, ITEMS // 2, items=ITEMS)
        file = submitted(run, folder / "made")
        refusals(folder, file)
        record = json.loads(file.read_text())
        (folder / "results").mkdir()
        for number in range(entries):
            record["name"] = f"model {number}"
            record["replies"][number]["output"]["text"] = "no"
            (folder / "results" / f"{number}.json").write_text(json.dumps(record))
        for cache in ("no cached scores", "cached scores"):
            served, shown = start(folder)
            print(f"{entries} entries, {cache}: served in {served:.1f} s, tables in {shown:.1f} s")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 500)
