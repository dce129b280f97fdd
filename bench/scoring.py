"""Time `--help`, and the scoring of 5,864 replies, each beside a bare start of Python.

The rows and replies are the golden cases, repeated to the size of the official release. AVC's
verdicts are stored by a first call, with a small embedding model in place of FENSE's.
"""

import json
import os
import tempfile
from pathlib import Path

from measuring import measure

from avdialog.benchmarks.avi.tasks import TASK_OF, TASKS

GOLDEN = Path(__file__).parents[1] / "tests" / "data" / "golden"
FENSE = ["--set", "embedding=sentence-transformers/all-MiniLM-L6-v2", "--set", "fluency=none"]
CAPTION = {"input": {"question": {"text": "Describe it."}}, "output": {"question_answer": "A dog."}}


def write_full_size(root: Path) -> None:
    for folder, task in TASK_OF.items():
        rows, slots = [{**CAPTION, "id": "0"}], [{"predict": "A dog barks."}]
        if folder != "AVC":
            rows = json.loads(next(GOLDEN.glob(f"levels/*/{folder}/data.json")).read_text())
            slots = json.loads((GOLDEN / f"predictions/messy/tasks/{folder}.json").read_text())
        all_rows, all_slots = [], []
        for number in range(TASKS[task].folders[folder]):
            copy, position = divmod(number, len(rows))
            row = json.loads(json.dumps(rows[position]).replace("/videos/", f"/videos{copy}/"))
            all_rows.append({**row, "id": f"{row['id']}-{copy}"})
            # Each copy's replies differ, so that no cache can hide the work.
            reply = (slots[position % len(slots)] or {}).get("predict") or "Hmm."
            all_slots.append({"predict": reply + " " * copy})
        files = {f"levels/stage/{folder}/data.json": all_rows, f"model/{folder}.json": all_slots}
        for name, value in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(json.dumps(value))


def best_of(times: int, *arguments: str) -> float:
    return min(measure(*arguments).seconds for _ in range(times))


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["AVDIALOG_CACHE"] = f"{folder}/cache"
        write_full_size(Path(folder))
        score = ["-m", "avdialog", "score", "avi", "--data", f"{folder}/levels", "--json"]
        score += ["--predictions", f"{folder}/model", *FENSE]
        best_of(1, *score)
        bare = best_of(5, "-c", "pass")
        cases = {
            "--help": ["-m", "avdialog", "--help"],
            "score, strict": score,
            "score, official": [*score, "--rules", "official"],
        }
        print(f"{'python -c pass':16} {bare:.3f} s")
        for name, arguments in cases.items():
            seconds = best_of(5, *arguments)
            print(f"{name:16} {seconds:.3f} s  {seconds / bare:5.1f} times a bare start")


if __name__ == "__main__":
    main()
