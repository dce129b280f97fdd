"""Time `report --items` beside `report` alone, on runs of 25,000 and of 100,000 questions."""

import json
import os
import tempfile
from collections.abc import Iterable
from pathlib import Path

from measuring import avdialog, measure

_SIZES = (25_000, 100_000)
_OPTIONS = ["a dog", "a cat", "a crow", "rain"]


def write_rows(path: Path, rows: Iterable[object]) -> Path:
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def make_run(folder: Path, size: int) -> Path:
    questions = (
        {
            "question": f"What is {n}?",
            "choices": _OPTIONS,
            "answer": _OPTIONS[n % 4],
            "topic": n % 3,
        }
        for n in range(size)
    )
    replies = ({"id": n, "reply": f"The answer is {'ABC'[n % 3]}."} for n in range(size))
    given = ["--data", write_rows(folder / "questions.jsonl", questions), "--set", "by=topic"]
    given += ["--predictions", write_rows(folder / "replies.jsonl", replies)]
    avdialog("score", "qa", *given, "--out", folder / "run")
    return folder / "run"


def main() -> None:
    print("| Items | Command | Seconds | Times `report` | Peak MB |\n|--:|---|--:|--:|--:|")
    for size in _SIZES:
        with tempfile.TemporaryDirectory() as name:
            os.environ["AVDIALOG_CACHE"] = f"{name}/cache"
            run = make_run(Path(name), size)
            taken = {"report": avdialog("report", run)}
            for end in ("jsonl", "csv", "parquet"):
                taken[f"--items .{end}"] = avdialog("report", run, "--items", f"{name}/rows.{end}")
            code = "import sys, avdialog; avdialog.items(sys.argv[1])"
            taken["avdialog.items"] = measure("-c", code, run)
            for command, each in taken.items():
                ratio = each.seconds / taken["report"].seconds
                cells = f"{each.seconds:.1f} | {ratio:.1f} | {each.megabytes:.0f}"
                print(f"| {size:,} | `{command}` | {cells} |", flush=True)


if __name__ == "__main__":
    main()
