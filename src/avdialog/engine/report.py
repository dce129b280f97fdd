"""`avdialog report` and `compare`: scoring stored runs."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from avdialog.base.errors import InputError, unknown_name_error
from avdialog.base.paths import Location
from avdialog.base.readers import read_json
from avdialog.base.validation import check_format
from avdialog.base.writers import digest, write_json
from avdialog.benchmarks.base import Benchmark
from avdialog.benchmarks.registry import BenchmarkFileNeededError, benchmark_of_run, make_benchmark
from avdialog.engine.resume import open_stored_run
from avdialog.models.registry import read_settings
from avdialog.reports.compare import compare as compare_results
from avdialog.reports.comparison_report import RunComparison, make_comparison_report
from avdialog.reports.decision import decide
from avdialog.reports.gates import check_drop, check_points
from avdialog.reports.report import Report, make_report
from avdialog.reports.result import EvalResult
from avdialog.reports.scores import score_run
from avdialog.runs.folder import Run, read_manifest
from avdialog.runs.manifest import AssessorRecord

#: In a run of a benchmark file: the report at the end of its latest command.
SCORES, SCORES_FORMAT = "scores.json", 1


def report(
    run: Location,
    *,
    rules: str | None = None,
    judge: str | None = None,
    failed_as_wrong: bool = False,
    benchmark: Location | None = None,
) -> Report:
    """Return a stored run's scores, by its own rules and latest judge unless others are named.

    `benchmark` is the file of a run's benchmark. Without it, such a run gives its stored scores.
    """
    try:
        return make_report(score_stored(run, rules, judge, failed_as_wrong, benchmark))
    except BenchmarkFileNeededError as error:
        path = Path(run).expanduser() / SCORES
        if rules or judge or failed_as_wrong or not path.is_file():
            raise
        return _read_scores(path, error)


def compare(
    first: Location | Report,
    second: Location | Report,
    *,
    margin: float | None = None,
    max_drop: float | None = None,
    rules: str | None = None,
    judge: str | None = None,
    failed_as_wrong: bool = False,
    benchmark: Location | None = None,
) -> RunComparison:
    """Compare two runs item by item. A difference is `second` minus `first`.

    Each is a run's folder, or what `run`, `score` or `report` returned. With `margin`, the
    result's `decision` says whether `second` may ship. With `max_drop`, its `gate` says whether it
    passed. The other arguments are those of `report`, for the runs that are given as folders.
    """
    for option, points in (("--margin", margin), ("--max-drop", max_drop)):
        if points is not None:
            check_points(option, points)
    margin = None if margin is None else abs(float(margin))  # of -0.0
    one, other = (result_of(r, rules, judge, failed_as_wrong, benchmark) for r in (first, second))
    comparison = compare_results(one, other, margin)
    compared = make_comparison_report(comparison)
    if margin is not None:
        compared["decision"] = decide(comparison, margin)
    if max_drop is not None:
        compared["gate"] = check_drop(comparison, max_drop)
    return compared


def result_of(
    run: Location | Report,
    rules: str | None = None,
    judge: str | None = None,
    failed_as_wrong: bool = False,
    benchmark: Location | None = None,
) -> EvalResult:
    """Return the result behind a report, or score the run in a folder as `report` would."""
    if not isinstance(run, dict):
        return score_stored(run, rules, judge, failed_as_wrong, benchmark)
    if not isinstance(run, Report) or run.result is None:
        raise InputError("a copy of a report has no items.", "give the run's folder.")
    if rules or judge or failed_as_wrong:
        raise InputError(
            "a report is scored already, so rules, judge and failed_as_wrong cannot change it.",
            "give them to `avdialog.report`, or give the run's folder.",
        )
    return run.result


def score_stored(
    run: Location,
    rules: str | None = None,
    judge: str | None = None,
    failed_as_wrong: bool = False,
    benchmark: Location | None = None,
) -> EvalResult:
    """Score the run in a folder. The arguments are those of `avdialog report`."""
    bench, stored = open_run(run, benchmark, rules)
    if judge:
        latest, named = stored.manifest.assessors, find_judge(stored, judge)
        # A second judge beside it stays, as for acoustic criteria. One that it replaces goes.
        replaced = [latest[role].settings["judge"] for role in named if role in latest]
        kept = {role: r for role, r in latest.items() if r.settings.get("judge") not in replaced}
        stored.manifest.assessors = kept | named
    return score_run(bench, stored, failed_as_wrong=failed_as_wrong)


def open_run(
    run: Location, file: Location | None = None, rules: str | None = None
) -> tuple[Benchmark, Run]:
    """Read a stored run, and create its benchmark with its settings. `file` is `--benchmark`."""
    folder = Path(run).expanduser()
    manifest = read_manifest(folder)
    benchmark = make_benchmark(benchmark_of_run(manifest, file), manifest.settings, rules=rules)
    return benchmark, open_stored_run(benchmark, folder)


def finish_run(benchmark: Benchmark, run: Run, stopped: str | None = None) -> EvalResult:
    """Score a run at the end of a command. `stopped` is why that ended early, if it did."""
    result = score_run(benchmark, run, stopped=stopped)
    if run.folder and benchmark.source_file:
        # So that `report` can show them without importing the benchmark's file.
        scores = make_report(result)
        record: dict[str, Any] = {"format": SCORES_FORMAT, "report": scores}
        if not benchmark.source_file.definition:  # or else the run holds the whole benchmark
            record["explanation"] = scores.explanation
        write_json(run.folder / SCORES, record | {"digest": _scores_digest(record)})
    return result


def find_judge(run: Run, name: str) -> dict[str, AssessorRecord]:
    """Find by role the stored judge whose spec, label or model file is `name`."""
    judges = run.judges()
    identity = read_settings(name).identity() if Path(name).expanduser().is_file() else None
    found: dict[str, AssessorRecord] = {}
    for role, record in judges:
        spec = record.label.rpartition("#")[0]
        if name in (record.label, spec) or identity == record.settings["judge"]:
            if role in found:
                raise InputError(
                    f'"{name}" has judged {run.folder} twice, with other settings or rubrics.',
                    f"name {found[role].label} or {record.label}.",
                )
            found[role] = record
    if not judges:
        raise InputError(f"{run.folder} has no judge's verdicts.", "run `avdialog judge` first.")
    if not found:
        raise unknown_name_error("judge", name, [record.label for _, record in judges])
    return found


def _scores_digest(record: Mapping[str, Any]) -> str:
    report, explanation = record.get("report"), record.get("explanation")
    return digest([report, explanation] if explanation else report)


def _read_scores(path: Path, error: BenchmarkFileNeededError) -> Report:
    record = read_json(path)
    check_format(record, SCORES_FORMAT, str(path))
    if record.get("digest") != _scores_digest(record):
        raise InputError(f"{path} has been changed or damaged.", error.fix)
    scores = Report(record["report"])
    scores.explanation = record.get("explanation")
    scores["notes"].insert(
        0,
        "These are the scores that the run last stored. To score it again, name its benchmark's "
        "file with --benchmark.",
    )
    return scores
