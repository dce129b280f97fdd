"""The `mine` entry point, and the funnel that it returns."""

import os
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from avdialog.base.concurrency import run_sync
from avdialog.base.errors import InputError
from avdialog.base.paths import Location
from avdialog.base.progress import escape_unprintable
from avdialog.base.signals import stop_signals
from avdialog.base.tables import write_table
from avdialog.base.writers import write_json
from avdialog.mining.config import merge_settings
from avdialog.mining.decisions import read_decisions
from avdialog.mining.export import ExportSummary, export, hide_working_files
from avdialog.mining.folder import WORK_DIR, MiningFolder, is_mining_folder, make_candidate
from avdialog.mining.models import MiningModels, missing_model_error
from avdialog.mining.pipeline import MiningProcess
from avdialog.mining.records import (
    CONTRAST,
    FILTER,
    LISTEN,
    REVIEW,
    SOURCE,
    SPEAKERS,
    parse_stage,
    stage_number,
)
from avdialog.mining.source import read_inputs
from avdialog.mining.state import (
    CONVERSATIONS,
    SEARCHES,
    TURNS,
    VIDEOS,
    PipelineState,
    StageOutcome,
)
from avdialog.models.cost import CostLimit
from avdialog.models.http.throttle import shared_rates
from avdialog.models.registry import read_settings
from avdialog.runs.folder import lock_run
from avdialog.runs.shards import Shard

#: Where the unit changes, what one row kept is split into what the next takes in.
ROWS = (
    (SOURCE, SEARCHES),
    (SOURCE, VIDEOS),
    (LISTEN, VIDEOS),
    (SPEAKERS, VIDEOS),
    (FILTER, CONVERSATIONS),
    (FILTER, TURNS),
    (CONTRAST, TURNS),
    (REVIEW, TURNS),
)
_ERRORS_SHOWN = 5

DROPS, FUNNEL = "drops.csv", "funnel.json"


class Funnel(dict[str, Any]):
    """The result of `mine`, as `--json` prints it. `str()` gives the table."""

    def __str__(self) -> str:
        lines = [*_table(self["stages"]), ""]
        for error in self["errors"][:_ERRORS_SHOWN]:
            where = ", ".join(filter(None, (error["file"], error["part"])))
            number = stage_number(error["stage"])
            lines.append(f"Error in stage {number}, {where}: {error['detail']}")
        for party, used in self["usage"].items():
            cost = "" if used["cost"] is None else f", costing {used['cost']:,.4f}"
            tokens = f"{used['input_tokens']:,} input and {used['output_tokens']:,} output tokens"
            lines.append(f"Used by {party}: {tokens}{cost}.")
        lines.append(f"Every drop and error is listed in {self['drops']}.")
        return escape_unprintable("\n".join([*lines, *self["notes"], f"Next: {self['next']}"]))


def mine(
    videos: Location,
    out: Location,
    *,
    model: Location | None = None,
    judge: Location | None = None,
    until: str | int | None = None,
    concurrency: int | None = None,
    max_cost: float | None = None,
    unreviewed: bool = False,
    settings: Mapping[str, Any] | None = None,
    distributed: bool = False,
) -> dict[str, Any]:
    """Mine `videos` into the folder `out`, export its items, and return the funnel.

    The arguments are those of `avdialog mine`, with `settings` for `--set`. Calling it again
    resumes. With `distributed`, all processes of a launch but the first get an empty dict.
    """
    if concurrency is not None and concurrency < 1:
        raise InputError(f"--concurrency is {concurrency}.", "make it 1 or more.")
    last, folder = REVIEW if until is None else parse_stage(until), Path(out).expanduser()
    merge_settings({}, settings or {})
    inputs = read_inputs(os.fspath(videos))
    known = model or (is_mining_folder(folder) and MiningFolder.open(folder).manifest.model)
    if not known and stage_number(last) >= stage_number(FILTER):
        raise missing_model_error()
    shard = Shard.from_launcher() if distributed else Shard()
    models = MiningModels(*(read_settings(m) if m else None for m in (model, judge)))
    cost_limit = CostLimit(max_cost, models.settings)
    process = MiningProcess(
        folder, inputs, settings or {}, models, last, concurrency, cost_limit, shard
    )
    _refuse_other_files(folder)
    if shard.index:
        with stop_signals(), shared_rates(shard.count):
            run_sync(process.follow())
        return {}
    with stop_signals(), shared_rates(shard.count), _mining_lock(folder):
        mining_folder, stopped = run_sync(process.lead())
        return export_and_report(mining_folder, last, unreviewed, stopped)


def export_and_report(
    mining_folder: MiningFolder, last: str, unreviewed: bool, stopped: str | None
) -> Funnel:
    """Export what has been mined and reviewed up to the stage `last`, and return the funnel."""
    hide_working_files(mining_folder.folder)
    state = mining_folder.pipeline_state()
    outcomes = [*state.outcomes, *_review_outcomes(mining_folder, state)]
    lost = [
        {**asdict(each), "number": stage_number(each.stage)}
        for each in sorted(outcomes, key=lambda each: (stage_number(each.stage), each.file))
        if each.state in ("dropped", "error")
    ]
    columns = ("number", "stage", "unit", "file", "part", "reason", "detail")
    write_table(mining_folder.work / DROPS, columns, lost)
    rows = count_outcomes(outcomes)
    reached = min(stage_number(last), stage_number(CONTRAST))
    complete = not any(row["error"] or row["pending"] for row in rows if row["number"] <= reached)
    notes = [f"Stopped: {stopped}."] if stopped else []
    exported = None
    if stage_number(last) >= stage_number(CONTRAST):
        exported = export(mining_folder, unreviewed=unreviewed)
        unchecked = f", {exported.unreviewed} of them unreviewed" if exported.unreviewed else ""
        notes.append(f"Items exported to {exported.path}: {exported.items}{unchecked}.")
        if unreviewed and (held := rows[-1]["pending"] - exported.unreviewed) > 0:
            notes.append(f"Left out until accepted, as an earlier version was rejected: {held}.")
    funnel = Funnel(
        complete=complete,
        until=last,
        stages=rows,
        exported=exported and exported.items,
        errors=[
            {name: row[name] for name in ("stage", "file", "part", "detail")}
            for row in lost
            if row["state"] == "error" and row["number"] <= stage_number(last)
        ],
        drops=str(mining_folder.work / DROPS),
        usage=_usage(mining_folder),
        notes=notes,
        next=_next_step(mining_folder.folder, last, complete, rows[-1]["pending"], exported),
    )
    write_json(mining_folder.work / FUNNEL, funnel)
    return funnel


def count_outcomes(outcomes: Iterable[StageOutcome]) -> list[dict[str, Any]]:
    """Return the funnel's rows: counts of outcomes for each stage and unit."""
    grouped: dict[tuple[str, str], list[StageOutcome]] = {row: [] for row in ROWS}
    for outcome in outcomes:
        grouped[outcome.stage, outcome.unit].append(outcome)
    rows: list[dict[str, Any]] = []
    for (stage, unit), some in grouped.items():
        if unit == SEARCHES and not some:
            continue
        states = Counter(outcome.state for outcome in some)
        reasons = Counter(outcome.reason for outcome in some if outcome.state == "dropped")
        if rows:
            rows[-1]["gives"] = len(some)
        rows.append(
            {
                "number": stage_number(stage),
                "stage": stage,
                "unit": unit,
                "in": len(some),
                "kept": states["kept"],
                "dropped": dict(sorted(reasons.items())),
                "error": states["error"],
                "pending": states["pending"],
                "gives": states["kept"],
            }
        )
    return rows


def _table(rows: Sequence[dict[str, Any]]) -> Iterator[str]:
    form = "{:<12}{:<14}{:>7}{:>7}{:>9}{:>7}{:>9}  {}"
    yield form.format("stage", "unit", "in", "kept", "dropped", "error", "pending", "").rstrip()
    for row, after in zip(rows, [*rows[1:], rows[-1]], strict=True):
        reasons = ", ".join(f"{reason} {n}" for reason, n in row["dropped"].items())
        counts = row["in"], row["kept"], sum(row["dropped"].values()), row["error"], row["pending"]
        name = f"{row['number']} {row['stage']}"
        yield form.format(name, row["unit"], *counts, reasons).rstrip()
        if after["unit"] != row["unit"]:
            yield f"{'':12}kept {row['unit']}: {row['kept']} -> {after['unit']}: {row['gives']}"


def _refuse_other_files(folder: Path) -> None:
    """Raise if the folder holds other files, which an export could replace."""
    if folder.exists() and not is_mining_folder(folder):
        names = (path.name for path in folder.iterdir()) if folder.is_dir() else [folder.name]
        if not folder.is_dir() or any(name != WORK_DIR and name[0] != "." for name in names):
            raise InputError(
                f"{folder} exists and is not a mining folder.", "give --out a new or empty folder."
            )


@contextmanager
def _mining_lock(folder: Path) -> Iterator[None]:
    with ExitStack() as stack:
        try:
            stack.enter_context(lock_run(folder / WORK_DIR))
        except InputError as error:
            if is_mining_folder(folder) and error.__cause__ is None:
                raise InputError(error.problem, "wait for it or stop it.") from None
            raise
        yield


def _review_outcomes(mining_folder: MiningFolder, state: PipelineState) -> Iterator[StageOutcome]:
    side = mining_folder.manifest.pipeline.max_side
    candidates = [make_candidate(target, result, side) for target, result in state.passed]
    decided = read_decisions(mining_folder.folder, candidates)
    for (target, _), candidate in zip(state.passed, candidates, strict=True):
        where = REVIEW, TURNS, target.conversation.video.entry.name, candidate.row["id"]
        if (decision := decided.get(candidate.row["id"])) is None:
            yield StageOutcome(*where, "pending")
        elif decision.verdict == "accepted":
            yield StageOutcome(*where, "kept")
        else:
            detail = f"rejected by {decision.who}"
            yield StageOutcome(*where, "dropped", str(decision.reason), detail)


def _usage(mining_folder: MiningFolder) -> dict[str, dict[str, Any]]:
    usage = {}
    for party, journal in mining_folder.answers.items():
        journal.reload()
        if (used := journal.usage_totals[""].usage)["input_tokens"]:
            tokens = {name: used[name] for name in ("input_tokens", "output_tokens")}
            usage[party] = {**tokens, "cost": used["cost"] if used["priced"] else None}
    return usage


def _next_step(
    folder: Path, last: str, complete: bool, waiting: int, exported: ExportSummary | None
) -> str:
    name = shlex.quote(str(folder))
    if not complete:
        return "repeat the command, which does only what failed or is pending."
    if exported is None:
        model = ", and with --model M," if stage_number(last) < stage_number(FILTER) else ""
        return f"repeat the command without --until{model} for the later stages."
    if waiting and not exported.unreviewed:
        return f"`avdialog review {name}`, or add --unreviewed to export turns unchecked."
    if exported.items:
        return f"`avdialog run partner --data {name} --model M --out RUN`."
    return "nothing is left to export. Read the drops, then add videos or change settings."
