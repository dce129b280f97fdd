"""`avdialog sweep`: carrying out a plan's runs in turn, in one process or in several."""

import json
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from avdialog.base.concurrency import one_event_loop, run_sync
from avdialog.base.errors import InputError
from avdialog.base.paths import Location
from avdialog.base.progress import print_status
from avdialog.base.signals import stop_reason, stop_signals
from avdialog.engine.plan import plan_run
from avdialog.engine.processes import Launch, lead
from avdialog.engine.report import score_stored
from avdialog.engine.run import follow_run, lead_run
from avdialog.models.http.throttle import shared_rates
from avdialog.models.loaded import LoadedModels, keep_loaded
from avdialog.reports.overwrite import check_page_path
from avdialog.reports.report import Report, make_report
from avdialog.runs.folder import is_run
from avdialog.runs.shards import Follower, Shard, check_no_stale_workers
from avdialog.sweeps.checks import Parties, check_plan
from avdialog.sweeps.estimate import estimate_sweep
from avdialog.sweeps.folder import PAGE, Spending, known_checkpoints, open_sweep, stored_runs
from avdialog.sweeps.grid import SweepModel, SweepRun, runs_of, settings_of
from avdialog.sweeps.plan import Plan, read_plan
from avdialog.sweeps.result import Outcome, describe_failure, sweep_report


def sweep(
    plan: Location,
    out: Location,
    *,
    max_cost: float | None = None,
    dry_run: bool = False,
    distributed: bool = False,
) -> dict[str, Any]:
    """Run each model of the file `plan` on each of its benchmarks, and return all the scores.

    The arguments are those of `avdialog sweep`. Calling it again resumes, and adds new
    checkpoints. A faulty plan raises `InputError`; a run that fails only has its `error`.

    With `distributed`, the processes of an Accelerate or torchrun launch share each run. Each
    must make the call, and all but the first get an empty dict.
    """
    folder = Path(out).expanduser()
    shard = Shard.from_launcher() if distributed else Shard()
    if max_cost is not None and not 0 <= max_cost < math.inf:
        raise InputError(f"--max-cost is {max_cost}.", "make it 0 or more.")
    if dry_run:
        return {} if shard.index else estimate_sweep(*_prepare(plan, folder, max_cost), folder)
    with stop_signals(), shared_rates(shard.count), one_event_loop(), keep_loaded() as loaded:
        if shard.index:
            _follow(plan, folder, shard, loaded)
            return {}
        # Before any slow work, so that the others know that there is a process to wait for.
        with lead(folder, shard) as launch:
            checked, runs, parties = _prepare(plan, folder, max_cost)
            with open_sweep(folder, runs):
                check_no_stale_workers(folder, launch.leader)
                outcomes = _Leader(checked, folder, parties, launch, loaded).run_all(runs)
                return sweep_report(outcomes, folder, stop_reason())


def _prepare(
    location: Location, out: Path, max_cost: float | None
) -> tuple[Plan, list[SweepRun], Parties]:
    """Read and check a plan, and list its runs."""
    plan = read_plan(location)
    plan = plan if max_cost is None else replace(plan, max_cost=max_cost)
    runs = runs_of(plan, known_checkpoints(out))
    check_page_path(out / PAGE)
    parties = check_plan(plan, runs, out)
    if unnamed := sorted(set(stored_runs(out)) - {run.folder(out) for run in runs}):
        print_status(
            f"warning: the plan no longer names {len(unnamed):,} of the stored runs, such as "
            f"{unnamed[0]}. If you changed a name, rename its folder too, or it is asked again."
        )
    kept = [run for run in runs if not run.model.is_deleted or is_run(run.folder(out))]
    return plan, kept, parties


@dataclass(frozen=True)
class _Leader:
    """The only process of a sweep, or the first of several."""

    plan: Plan
    out: Path
    parties: Parties
    launch: Launch
    loaded: LoadedModels

    def run_all(self, runs: Sequence[SweepRun]) -> list[Outcome]:
        """Carry out the runs in turn. One that fails does not stop the others."""
        paid = {run.folder(self.out): self.parties[run.model.index, run.index] for run in runs}
        spending = None if self.plan.max_cost is None else Spending(self.out, paid)
        outcomes: list[Outcome] = []
        turns = 0
        for number, run in enumerate(runs, 1):
            folder, limit = run.folder(self.out), None
            if stop_reason():
                outcomes.append(Outcome(run, folder))
                continue
            print_status(f"Run {number} of {len(runs)}: {run}")
            if spending and self.plan.max_cost is not None and paid[folder].has_paid:
                limit = max(0.0, self.plan.max_cost - spending.total(but=folder))
            try:
                if run.model.is_deleted:
                    report = self._stored(run)
                else:
                    turns += 1
                    report = self._run(run, limit, str(turns), same_model=run.index > 0)
                outcomes.append(Outcome(run, folder, report))
            except Exception as error:
                outcomes.append(Outcome(run, folder, error=describe_failure(error)))
                print_status(f"{run} failed: {outcomes[-1].error}")
            if spending and limit is not None:
                spending.update(folder)
        return outcomes

    def _stored(self, run: SweepRun) -> Report:
        print_status(f"{run.model.checkpoint} is gone, so its stored replies are scored.")
        named = self.plan.benchmarks[run.index].benchmark
        file = named if named.lower().endswith(".py") else None
        return make_report(score_stored(run.folder(self.out), benchmark=file))

    def _run(self, run: SweepRun, limit: float | None, turn: str, *, same_model: bool) -> Report:
        taking_part = self.parties[run.model.index, run.index]
        parties = {name: each for name, each in taking_part.parties.items() if name != "model"}
        if same_model:  # since two checkpoints of the user's code have one spec
            parties["model"] = settings_of(self.plan, run.model)
        specs = replace(taking_part, parties=parties).specs
        self.loaded.keep_only(specs)
        message = {"run": asdict(run), "limit": limit, "specs": specs}
        with self._joined(run.folder(self.out), turn, json.dumps(message)) as launch:
            planned = plan_run(run.config(self.plan, self.out, max_cost=limit), launch.shard)
            return make_report(run_sync(lead_run(planned, launch)))

    @contextmanager
    def _joined(self, folder: Path, turn: str, message: str) -> Iterator[Launch]:
        """Have the other processes join a run before it can fail, and leave it before the next."""
        try:
            with lead(folder, self.launch.shard) as launch:
                self.launch.begin(turn, message)
                run_sync(self.launch.wait(turn))
                if launch.leader:
                    launch.leader.expect_no_more()
                yield launch
        finally:
            self.launch.begin(turn, message)
            run_sync(self.launch.wait(f"{turn}-left"))


def _follow(location: Location, out: Path, shard: Shard, loaded: LoadedModels) -> None:
    """Do this process's share of each run that the first process begins."""
    with Follower(out, shard) as member:
        plan, turns = None, 1
        while member.wait_to_begin(turn := str(turns)):
            plan = plan or read_plan(location)
            # The first process alone looks for checkpoints, since one may appear at any time.
            message = json.loads(member.message(turn))
            run = SweepRun(**message["run"] | {"model": SweepModel(**message["run"]["model"])})
            loaded.keep_only(message["specs"])
            try:
                with Follower(run.folder(out), shard) as follower:
                    follower.wait_for_admission()
                    member.end(turn)
                    config = run.config(plan, out, max_cost=message["limit"])
                    follow_run(plan_run(config, shard), follower)
            except Exception as error:
                print_status(f"process {shard.index} leaves {run}: {describe_failure(error)}")
            member.end(turn)
            member.end(f"{turn}-left")
            turns += 1
