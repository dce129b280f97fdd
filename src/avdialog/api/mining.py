"""The `mine` entry point: from videos to Partner-Bench items, in one process or several."""

import os
import shlex
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from avdialog.api import Location
from avdialog.api.mine_launch import MineLaunch
from avdialog.api.paying import Purse
from avdialog.api.running import share_of
from avdialog.base.errors import InputError
from avdialog.base.tables import write_table
from avdialog.base.writing import write_json
from avdialog.mining.crew import Crew, needs_model
from avdialog.mining.export import Exported, export, hide_working_files
from avdialog.mining.folder import WORK, Mine, candidate_of, is_mine
from avdialog.mining.funnel import Funnel, count
from avdialog.mining.inputs import read_inputs
from avdialog.mining.recipes import settings_from
from avdialog.mining.records import CONTRAST, FILTER, REVIEW, number, stage_named
from avdialog.mining.review import decisions
from avdialog.mining.survey import TURNS, Outcome, Survey
from avdialog.models.spec import read_settings
from avdialog.runs.folder import locked
from avdialog.runs.loop import run_to_end
from avdialog.runs.shards import Shard

DROPS, FUNNEL = "drops.csv", "funnel.json"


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
    last, folder = REVIEW if until is None else stage_named(until), Path(out).expanduser()
    settings_from({}, settings or {})
    inputs = read_inputs(os.fspath(videos))
    known = model or (is_mine(folder) and Mine.open(folder).manifest.model)
    if not known and number(last) >= number(FILTER):
        raise needs_model()
    shard = Shard.from_launcher() if distributed else Shard()
    crew = Crew(*(share_of(read_settings(m), shard.count) if m else None for m in (model, judge)))
    purse = Purse(max_cost, crew.settings)
    launch = MineLaunch(folder, inputs, settings or {}, crew, last, concurrency, purse, shard)
    _refuse_other_files(folder)
    if shard.index:
        run_to_end(launch.follow())
        return {}
    with _mining_lock(folder):
        mining_folder, stopped = run_to_end(launch.lead())
        return _export_and_report(mining_folder, last, unreviewed, stopped)


def finish(folder: Location, unreviewed: bool = False) -> Funnel:
    """Export what has been mined and reviewed so far, and return the funnel."""
    return _export_and_report(Mine.open(Path(folder).expanduser()), REVIEW, unreviewed, None)


def _refuse_other_files(folder: Path) -> None:
    """Raise if the folder holds other files, which an export could replace."""
    if folder.exists() and not is_mine(folder):
        names = (path.name for path in folder.iterdir()) if folder.is_dir() else [folder.name]
        if not folder.is_dir() or any(name != WORK and name[0] != "." for name in names):
            raise InputError(
                f"{folder} exists and is not a mining folder.", "give --out a new or empty folder."
            )


@contextmanager
def _mining_lock(folder: Path) -> Iterator[None]:
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(folder / WORK))
        except InputError as error:
            if is_mine(folder) and error.__cause__ is None:
                raise InputError(error.problem, "wait for it or stop it.") from None
            raise
        yield


def _export_and_report(
    mining_folder: Mine, last: str, unreviewed: bool, stopped: str | None
) -> Funnel:
    hide_working_files(mining_folder.folder)
    survey = mining_folder.survey()
    outcomes = [*survey.outcomes, *_review_outcomes(mining_folder, survey)]
    lost = [
        {**asdict(each), "number": number(each.stage)}
        for each in sorted(outcomes, key=lambda each: (number(each.stage), each.file))
        if each.state in ("dropped", "error")
    ]
    columns = ("number", "stage", "unit", "file", "part", "reason", "detail")
    write_table(mining_folder.work / DROPS, columns, lost)
    rows = count(outcomes)
    asked = [row for row in rows if row["number"] <= min(number(last), number(CONTRAST))]
    complete = not any(row["error"] or row["pending"] for row in asked)
    notes = [f"Stopped: {stopped}."] if stopped else []
    exported = None
    if number(last) >= number(CONTRAST):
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
            if row["state"] == "error" and row["number"] <= number(last)
        ],
        drops=str(mining_folder.work / DROPS),
        usage=_usage(mining_folder),
        notes=notes,
        next=_next_step(mining_folder.folder, last, complete, rows[-1]["pending"], exported),
    )
    write_json(mining_folder.work / FUNNEL, funnel)
    return funnel


def _review_outcomes(mining_folder: Mine, survey: Survey) -> Iterator[Outcome]:
    side = mining_folder.manifest.pipeline.max_side
    candidates = [candidate_of(target, result, side) for target, result in survey.passed]
    decided = decisions(mining_folder.folder, candidates)
    for (target, _), candidate in zip(survey.passed, candidates, strict=True):
        where = REVIEW, TURNS, target.conversation.video.entry.name, candidate.row["id"]
        if (decision := decided.get(candidate.row["id"])) is None:
            yield Outcome(*where, "pending")
        elif decision.verdict == "accepted":
            yield Outcome(*where, "kept")
        else:
            yield Outcome(*where, "dropped", str(decision.reason), f"rejected by {decision.who}")


def _usage(mining_folder: Mine) -> dict[str, dict[str, Any]]:
    found = {}
    for party, journal in mining_folder.answers.items():
        journal.reload()
        if (used := journal.tallies[""].usage)["input_tokens"]:
            tokens = {name: used[name] for name in ("input_tokens", "output_tokens")}
            found[party] = {**tokens, "cost": used["cost"] if used["priced"] else None}
    return found


def _next_step(
    folder: Path, last: str, complete: bool, waiting: int, exported: Exported | None
) -> str:
    name = shlex.quote(str(folder))
    if not complete:
        return "repeat the command, which does only what failed or is pending."
    if exported is None:
        model = ", and with --model M," if number(last) < number(FILTER) else ""
        return f"repeat the command without --until{model} for the later stages."
    if waiting and not exported.unreviewed:
        return f"`avdialog review {name}`, or add --unreviewed to export turns unchecked."
    if exported.items:
        return f"`avdialog run partner --data {name} --model M --out RUN`."
    return "nothing is left to export. Read the drops, then add videos or change settings."
