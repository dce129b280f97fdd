"""`sweep --dry-run`: one estimate of all that a plan's runs still lack. No model is asked."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from avdialog.base.errors import InputError
from avdialog.engine.dry_run import estimate_run
from avdialog.engine.plan import plan_run
from avdialog.engine.run import open_planned_run
from avdialog.models.cost import CostLimit
from avdialog.reports.report import PrintableDict, align_table
from avdialog.runs.shards import Shard
from avdialog.sweeps.folder import Parties, Spending
from avdialog.sweeps.grid import SweepRun
from avdialog.sweeps.plan import Plan
from avdialog.sweeps.result import describe_failure, run_fields

_SUMS = ("requests", "input_tokens", "output_tokens", "cost")


class SweepEstimate(PrintableDict):
    """The object that `sweep --dry-run --json` prints. `str()` gives its table."""

    def _blocks(self) -> list[list[str]]:
        rows = [["Run", "Requests", "Tokens in", "Tokens out", "Cost"]]
        for run in self["runs"]:
            cells = ["would fail", "", "", ""] if run["error"] else _cells(run["total"])
            rows.append([f"{run['model']} on {run['benchmark']}", *cells])
        table = align_table([*rows, ["Total", *_cells(self["total"])]])
        return [table, [f"- {note}" for note in self["notes"]]]


def estimate_sweep(
    plan: Plan, runs: Sequence[SweepRun], parties: Parties, out: Path
) -> SweepEstimate:
    """Estimate each run as `run --dry-run` does, and add them up."""
    rows: list[dict[str, Any]] = []
    notes = ["No model was asked and no run was written. This is what is left to do."]
    unpriced: dict[str, None] = {}
    for run in (run for run in runs if not run.model.is_gone):
        row: dict[str, Any] = run_fields(run, run.folder(out)) | {"error": None, "estimate": {}}
        try:
            planned = plan_run(run.config(plan, out, dry_run=True), Shard())
            estimated = estimate_run(planned, open_planned_run(planned))
        except InputError as error:
            row["error"] = describe_failure(error)
            notes.append(f"{run} would fail: {row['error']}")
        else:
            row["estimate"] = estimated["estimate"]
            notes += estimated["notes"][1:]
            for party, settings in planned.cost_limit.parties.items():
                each = row["estimate"][party]
                is_paid = CostLimit(None, {party: settings}).has_paid
                if is_paid and each["requests"] and each["cost"] is None:
                    unpriced[settings.label] = None
        rows.append(row | {"total": _total(list(row["estimate"].values()))})
    total = _total([row["total"] for row in rows])
    if unpriced:
        notes.append(f"The cost leaves out {', '.join(unpriced)}, for lack of prices or tokens.")
    if any(total[name] is None for total in (r["total"] for r in rows) for name in _SUMS[1:]):
        notes.append("A dash is not estimated: a local model is not loaded to count its tokens.")
    spent = None
    if plan.max_cost is not None:
        spent = Spending(out, parties).total()
        left = max(0, plan.max_cost - spent)
        short = ", so the sweep is expected to stop early" if (total["cost"] or 0) > left else ""
        notes.append(f"Of the cost limit of {plan.max_cost:,.4f}, {left:,.4f} is left{short}.")
    return SweepEstimate(
        runs=rows,
        total=total,
        unpriced=list(unpriced),
        spent=spent,
        max_cost=plan.max_cost,
        complete=not any(row["error"] for row in rows),
        notes=list(dict.fromkeys(notes)),
    )


def _total(estimates: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Add up estimates. A sum is None if none of them knows its part."""
    known = {name: [each[name] for each in estimates if each[name] is not None] for name in _SUMS}
    return {name: sum(some) if some or name == "requests" else None for name, some in known.items()}


def _cells(total: Mapping[str, Any]) -> list[str]:
    return [
        "-" if total[name] is None else format(total[name], ",.4f" if name == "cost" else ",")
        for name in _SUMS
    ]
