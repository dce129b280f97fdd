"""`avdialog sweep`, step by step: read the plan, check it, carry out its runs, and report."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from avdialog.base.concurrency import one_event_loop, run_sync
from avdialog.base.errors import InputError
from avdialog.base.paths import Location
from avdialog.base.progress import print_status
from avdialog.base.signals import stop_reason, stop_signals
from avdialog.engine.processes import lead
from avdialog.models.cost import check_max_cost
from avdialog.models.http.throttle import shared_rates
from avdialog.models.loaded import keep_loaded
from avdialog.reports.overwrite import check_page_path
from avdialog.runs.folder import is_run
from avdialog.runs.shards import Shard, check_no_stale_workers
from avdialog.sweeps.checks import check_plan, check_same_training
from avdialog.sweeps.estimate import estimate_sweep
from avdialog.sweeps.folder import PAGE, Parties, open_sweep, read_record, stored_runs
from avdialog.sweeps.grid import SweepRun, runs_of
from avdialog.sweeps.plan import Plan, read_plan
from avdialog.sweeps.result import sweep_report
from avdialog.sweeps.runner import STARTED, SweepRunner, follow_sweep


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
    check_max_cost(max_cost)
    if dry_run:
        return {} if shard.index else estimate_sweep(*_prepare(plan, folder, max_cost), folder)
    with stop_signals(), shared_rates(shard.count), one_event_loop(), keep_loaded() as loaded:
        if shard.index:
            follow_sweep(plan, folder, shard, loaded)
            return {}
        # Before any slow work, so that the others know that there is a process to wait for.
        with lead(folder, shard) as launch:
            try:
                checked, runs, parties = _prepare(plan, folder, max_cost)
                with open_sweep(folder, runs) as record:
                    check_no_stale_workers(folder, launch.leader)
                    runner = SweepRunner(checked, folder, record, parties, launch, loaded)
                    return sweep_report(runner.run_all(runs), folder, stop_reason())
            except InputError as error:
                if launch.leader:  # or one that starts later would wait for this process
                    print_status(f"process 0 stops once the others have started: {error}")
                    run_sync(launch.wait(STARTED))
                raise


def _prepare(
    location: Location, out: Path, max_cost: float | None
) -> tuple[Plan, list[SweepRun], Parties]:
    """Read and check a plan, and list its runs."""
    plan = read_plan(location)
    plan = plan if max_cost is None else replace(plan, max_cost=max_cost)
    known = read_record(out).checkpoints
    runs = runs_of(plan, known)
    # Once for each model, since it reads the Trainer's state, which holds its whole log.
    gone = {model for model in {run.model for run in runs} if model.is_gone}
    kept = [run for run in runs if run.model not in gone or is_run(run.folder(out))]
    check_same_training(plan, kept, gone, set(known))
    check_page_path(out / PAGE)
    parties = check_plan(plan, runs, out)
    if unnamed := sorted(set(stored_runs(out)) - {run.folder(out) for run in runs}):
        print_status(
            f"warning: the plan no longer names {len(unnamed):,} of the stored runs, such as "
            f"{unnamed[0]}. If you changed a name, rename its folder too, or it is asked again."
        )
    return plan, kept, {run.folder(out): parties[run.model.index, run.index] for run in kept}
