"""Carrying out a sweep's runs in turn, in one process or in several that share each run."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from pydantic import BaseModel

from avdialog.base.concurrency import run_sync
from avdialog.base.errors import InputError
from avdialog.base.paths import Location
from avdialog.base.progress import print_status
from avdialog.base.signals import stop_reason
from avdialog.engine.plan import plan_run, prepare_media
from avdialog.engine.processes import Launch, lead
from avdialog.engine.report import score_stored
from avdialog.engine.resume import OtherWeightsError
from avdialog.engine.run import follow_run, lead_run, open_planned_run
from avdialog.models.loaded import LoadedModels
from avdialog.reports.report import make_report
from avdialog.reports.result import EvalResult
from avdialog.runs.budget import COST_UNKNOWN
from avdialog.runs.shards import Follower, Shard
from avdialog.sweeps.folder import Parties, Spending, SweepRecord
from avdialog.sweeps.grid import SweepRun, settings_of
from avdialog.sweeps.plan import Plan, read_plan
from avdialog.sweeps.result import Outcome, describe_failure

#: The step that each other process ends once the first has admitted it.
STARTED = "started"
#: A user's code may call `sys.exit` where it finds no weights.
_FAILURES = (Exception, SystemExit)


class _Turn(BaseModel):
    """What the first process tells the others of a run. It alone looks for checkpoints."""

    run: SweepRun
    max_cost: float | None
    #: The specs whose loaded models stay.
    kept: list[str]


@dataclass
class SweepRunner:
    """The only process of a sweep, or the first of several."""

    plan: Plan
    out: Path
    record: SweepRecord
    parties: Parties
    launch: Launch
    loaded: LoadedModels
    #: How many runs the other processes have been told of.
    turns: int = 0

    def run_all(self, runs: Sequence[SweepRun]) -> list[Outcome]:
        """Carry out the runs in turn. One that fails does not stop the others."""
        max_cost, outcomes = self.plan.max_cost, []
        spending = None if max_cost is None else Spending(self.out, self.parties)
        for number, run in enumerate(runs, 1):
            folder, limit = run.folder(self.out), None
            if stop_reason():
                outcomes.append(Outcome(run, folder))
                continue
            print_status(f"Run {number} of {len(runs)}: {run}")
            if spending and max_cost is not None and self.parties[folder].has_paid:
                limit = max(0.0, max_cost - spending.total(but=folder))
            outcomes.append(outcome := self._outcome(run, limit))
            if spending and limit is not None:
                spending.update(folder)
                if outcome.stopped == COST_UNKNOWN:
                    print_status(f"No further run may spend: {COST_UNKNOWN}.")
                    max_cost = 0
        return outcomes

    def _outcome(self, run: SweepRun, limit: float | None) -> Outcome:
        folder = run.folder(self.out)
        try:
            result = self._finish_gone(run, limit) if run.model.is_gone else self._run(run, limit)
            report = make_report(result)
        except _FAILURES as error:
            if isinstance(error, OtherWeightsError):
                self._mark_replaced(run, is_replaced=True)
            print_status(f"{run} failed: {(cause := describe_failure(error))}")
            return Outcome(run, folder, error=cause)
        self._mark_replaced(run, is_replaced=False)
        return Outcome(run, folder, report, stopped=result.stopped)

    def _mark_replaced(self, run: SweepRun, *, is_replaced: bool) -> None:
        name = run.folder(Path()).as_posix()
        if is_replaced != (name in self.record.replaced):
            self.record.replaced = sorted(set(self.record.replaced) ^ {name})
            self.record.save(self.out)

    def _finish_gone(self, run: SweepRun, limit: float | None) -> EvalResult:
        """Judge and score the stored replies of a checkpoint that can no longer be asked."""
        if run.folder(Path()).as_posix() in self.record.replaced:
            raise InputError(
                "its checkpoint is gone, and last held other weights than gave these replies.",
                "give the model another name, or --out a new folder.",
            )
        print_status("Its checkpoint is gone, so its stored replies are scored.")
        self._keep_loaded(run)
        # As a dry run, so that nothing is rendered for a model that cannot be asked.
        config = run.config(self.plan, self.out, max_cost=limit, dry_run=True)
        planned = plan_run(config, Shard())
        if any(planned.jobs.unfinished(open_planned_run(planned).replies)):
            file = str(config.benchmark) if str(config.benchmark).lower().endswith(".py") else None
            return score_stored(planned.folder, benchmark=file)
        prepare_media(planned)
        return run_sync(lead_run(planned, Launch(Shard()), has_weights=False))

    def _run(self, run: SweepRun, limit: float | None) -> EvalResult:
        with self._joined(_Turn(run=run, max_cost=limit, kept=self._keep_loaded(run))) as launch:
            planned = plan_run(run.config(self.plan, self.out, max_cost=limit), launch.shard)
            return run_sync(lead_run(planned, launch))

    def _keep_loaded(self, run: SweepRun) -> list[str]:
        """Free the models that a run does not use, and return the specs of the others."""
        taking_part = self.parties[run.folder(self.out)]
        parties = {name: each for name, each in taking_part.parties.items() if name != "model"}
        # Not at a model's first run, since two checkpoints of the user's code have one spec.
        if run.index:
            parties["model"] = settings_of(self.plan, run.model)
        self.loaded.keep_only(specs := replace(taking_part, parties=parties).specs)
        return specs

    @contextmanager
    def _joined(self, turn: _Turn) -> Iterator[Launch]:
        """Have the other processes join a run before it can fail, and leave it before the next."""
        step = str(self.turns + 1)
        with ExitStack() as leaving, lead(turn.run.folder(self.out), self.launch.shard) as launch:
            self.turns += 1
            self.launch.begin(step, turn.model_dump_json())
            # What they spend counts towards the next run's limit.
            leaving.callback(lambda: run_sync(self.launch.wait(f"{step}-left")))
            run_sync(self.launch.wait(step))
            if launch.leader:
                launch.leader.expect_no_more()
            yield launch


def follow_sweep(location: Location, out: Path, shard: Shard, loaded: LoadedModels) -> None:
    """Do this process's share of each run that the first process begins."""
    with Follower(out, shard) as member:
        member.wait_for_admission()
        member.end(STARTED)
        plan = None
        for step in map(str, count(1)):
            if not member.wait_to_begin(step):
                return
            plan = plan or read_plan(location)
            turn = _Turn.model_validate_json(member.message(step))
            loaded.keep_only(turn.kept)
            try:
                with Follower(turn.run.folder(out), shard) as follower:
                    follower.wait_for_admission()
                    member.end(step)
                    config = turn.run.config(plan, out, max_cost=turn.max_cost)
                    follow_run(plan_run(config, shard), follower)
            except _FAILURES as error:
                print_status(f"process {shard.index} leaves {turn.run}: {describe_failure(error)}")
            member.end(step)
            member.end(f"{step}-left")
