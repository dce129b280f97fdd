"""The gate of `dive_open`: an oracle and the blind baselines on a built suite, as a table.

Give the suite's folder, or nothing to build the default one. It fails if a policy gets through.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from avdialog.base.concurrency import parallel_map
from avdialog.benchmarks.dive.tasks import SCHEMA, TASKS
from avdialog.data.parquet import open_built_dataset

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.gate import BOUNDS, RHYTHMS, best_text, oracle

POLICIES = ("silent", "endless", *(f"rhythm@{period}" for period in RHYTHMS), "pauses")
COLUMNS = ("window_response_rate", "false_alarms", "decision", "overall")


def avdialog(*arguments: object) -> str:
    command = [sys.executable, "-m", "avdialog", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{arguments} failed:\n{done.stderr[-2000:]}")
    return done.stdout


def score(data: Path, said: dict[str, dict], file: Path) -> dict:
    rows = ({"key": key, **output} for key, output in said.items())
    file.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    return json.loads(avdialog("score", "dive", "--data", data, "--predictions", file, "--json"))


def reworded(run: Path, texts: dict[str, str]) -> dict[str, dict]:
    """What a baseline said, at the same times, in its task's text."""
    journals = (path.read_text() for path in sorted(run.glob("replies/*.jsonl")))
    lines = (json.loads(line) for journal in journals for line in journal.splitlines())
    return {
        line["key"]: {
            "utterances": [
                utterance | {"text": texts[line["key"].partition("/")[0]]}
                for utterance in line["output"]["utterances"]
            ],
            "event_starts": line["output"].get("event_starts"),
        }
        for line in lines
        if "utterances" in line["output"]
    }


def show(policy: str, report: dict, best: float) -> None:
    cells = [f"{report['summary'][name]:,.{name != 'false_alarms':d}f}" for name in COLUMNS]
    top = max(each["decision"] or 0 for each in report["tasks"].values())
    print(f"| {policy} | {' | '.join(cells)} | {best:.1f} | {top:.1f} |", flush=True)


def main(data: Path, work: Path) -> None:
    tasks = open_built_dataset(data, SCHEMA, TASKS).tasks
    slots = {task: {item.key: item.hidden["slots"] for item in tasks[task]} for task in TASKS}
    texts = {t: best_text([s for some in slots[t].values() for s in some], t) for t in TASKS}
    print(f"Best texts: {texts}\n")
    headings = ("Policy", *COLUMNS, "overall, best text", "decision, best task")
    print(f"| {' | '.join(headings)} |\n|---|{'--:|' * (len(headings) - 1)}")
    perfect = {item.key: oracle(item.hidden) for task in TASKS for item in tasks[task]}
    report = score(data, perfect, work / "oracle.jsonl")
    show("oracle", report, report["summary"]["overall"])
    failed = [] if report["summary"]["overall"] == 100 else ["oracle"]

    def trial(policy: str) -> tuple[str, dict, dict]:
        run, model = work / policy, f"baseline:{policy}"
        printed = avdialog("run", "dive", "--data", data, "--model", model, "--out", run, "--json")
        best = score(data, reworded(run, texts), work / f"{policy}.jsonl")["summary"]
        return model, json.loads(printed), best

    for model, report, best in parallel_map(trial, POLICIES):
        show(f"`{model}`", report, best["overall"])
        if any(max(report["summary"][name], best[name]) > most for name, most in BOUNDS.items()):
            failed.append(model)
    if failed:
        sys.exit(f"The gate fails for {', '.join(failed)}.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        suite = Path(sys.argv[1] if sys.argv[1:] else f"{folder}/suite")
        if not sys.argv[1:]:
            avdialog("data", "build", "dive_open", "--out", suite)
        main(suite, Path(folder))
