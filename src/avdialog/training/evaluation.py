"""One evaluation of a model in training, by all processes.

They share a run's items through its folder, and meet in a collective only before and after it.
"""

import secrets
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import count
from pathlib import Path
from typing import Any, TypeVar

from avdialog.base.concurrency import run_sync
from avdialog.base.errors import InputError, describe_user_error
from avdialog.base.progress import print_status
from avdialog.base.signals import stop_reason
from avdialog.base.writers import write_text
from avdialog.engine.plan import NO_JUDGE, RunConfig, plan_run
from avdialog.engine.processes import Launch, lead
from avdialog.engine.run import check_run, follow_run, lead_run, open_planned_run
from avdialog.models.hf.parts import ModelParts, is_transformers_model
from avdialog.models.http.throttle import shared_rates
from avdialog.models.in_memory import borrowed, resolve_model
from avdialog.models.python.calls import redact_keys
from avdialog.models.settings import InMemorySettings
from avdialog.reports.report import Report, make_report, report_notes
from avdialog.reports.scalars import COMPLETE, scalar_name
from avdialog.runs.folder import is_run
from avdialog.runs.shards import Follower, Shard
from avdialog.training.options import ScheduledBenchmark

T = TypeVar("T")


@dataclass(frozen=True)
class Evaluator:
    """Runs the benchmarks on the weights as they are now. Every process makes the same calls."""

    benchmarks: Sequence[ScheduledBenchmark]
    out: Path
    model: Any
    processor: Any
    shard: Shard

    def check(self) -> None:
        """Raise on every process if an evaluation could not start on one. No model is asked."""
        self._check_folder()
        for each in self.benchmarks:
            try:
                self._together(partial(self._check, each))
            except InputError as error:
                raise error.at(each.name) from error

    def evaluate(self, step: int, logged: Mapping[str, Any]) -> dict[str, float]:
        """Run each benchmark that is not `logged` as complete, and return their scalars.

        Every process gets the same ones. A failure is printed, and gives no score.
        """
        scalars: dict[str, float] = {}
        for each in self.benchmarks:
            complete = scalar_name(each.name, COMPLETE)
            if logged.get(complete):
                continue
            if any(self._together(stop_reason)):
                break
            try:
                scalars |= self._evaluate(each, step)
            except InputError as error:
                self._warn(f"{each.name} failed at step {step}, and training goes on: {error}")
                scalars[complete] = 0.0
        return scalars

    @cached_property
    def _parts(self) -> ModelParts:
        if not is_transformers_model(self.model):
            raise InputError(
                f"{type(self.model).__name__} is no transformers or PEFT model.",
                "call `avdialog.run` with a function of your own, from a callback of your own.",
            )
        return ModelParts.of(self.model, self.processor)

    def _config(self, each: ScheduledBenchmark, step: int) -> RunConfig:
        model = resolve_model(self._parts, values=each.model_settings)
        assert isinstance(model, InMemorySettings)
        name = (each.model_settings or {}).get("name") or self._parts.name
        return replace(each.config, model=model.overridden({"name": f"{name}@step-{step}"}))

    def _check(self, each: ScheduledBenchmark) -> None:
        # No run is there, so none can lend the check its data or settings.
        config = replace(self._config(each, 0), out=self.out / each.name / ".check")
        with borrowed(config.model):
            run_sync(check_run(plan_run(config, self.shard)))

    def _check_folder(self) -> None:
        """Raise unless the first process can write the folders, and the others see them."""
        name = self._together(lambda: f".{secrets.token_hex(8)}")[0]
        marks = [self.out / each.name / name for each in self.benchmarks]

        def write() -> None:
            if not self.shard.index:
                for mark in marks:
                    write_text(mark, "")

        try:
            self._together(write)
            seen = self._together(marks[0].exists)
        finally:
            for mark in marks:
                with suppress(OSError):
                    mark.unlink()
        if not all(seen):
            raise InputError(
                f"process {seen.index(False)} does not see what process 0 writes to {self.out}.",
                "give a folder on a disk that all nodes share.",
            )

    def _evaluate(self, each: ScheduledBenchmark, step: int) -> dict[str, float]:
        folder = self._together(partial(self._choose_folder, each, step))[0]
        config = replace(self._config(each, step), out=folder)
        try:
            return self._together(lambda: self._scalars(each, self._run(config), folder))[0]
        except InputError:
            if config.judge and self._together(lambda: not (is_run(folder) or stop_reason()))[0]:
                # These weights are about to change, and a judge can read their replies later.
                self._together(lambda: self._run(replace(config, judge=NO_JUDGE)).scalars())
                self._warn(f"the replies are in {folder}, for `avdialog judge`.")
            raise

    def _choose_folder(self, each: ScheduledBenchmark, step: int) -> Path:
        """Return the step's first folder that is free, or whose run these weights can resume."""
        config, first = self._config(each, step), self.out / each.name / f"step-{step}"
        folder = first
        for number in count(2):
            if self.shard.index or not is_run(folder):
                break
            with suppress(InputError), borrowed(config.model):
                open_planned_run(plan_run(replace(config, out=folder, dry_run=True), self.shard))
                break
            folder = first.with_name(f"{first.name}-{number}")
        if folder != first:
            self._warn(f"{first} is of other weights or settings, so this run goes to {folder}.")
        return folder

    def _run(self, config: RunConfig) -> Report:
        """Do this process's part of a run. The first gets the report, or raises its failure."""
        folder, shard = config.required_folder(), self.shard
        with ExitStack() as stack:
            joined: list[Follower | Launch] = []

            def join() -> None:
                if shard.index:
                    joined.append(stack.enter_context(Follower(folder, shard)))
                else:
                    joined.append(stack.enter_context(lead(folder, shard)))

            self._together(join)
            [own] = joined
            # All join before any can fail, or one would wait for another that has left.
            self._together(lambda: isinstance(own, Launch) or own.wait_for_admission())
            stack.enter_context(shared_rates(shard.count))
            stack.enter_context(borrowed(config.model))
            if isinstance(own, Launch):
                if own.leader:
                    own.leader.expect_no_more()
                return make_report(run_sync(lead_run(plan_run(config, shard), own)))
            try:
                follow_run(plan_run(config, shard), own)
            except Exception as error:
                cause = _as_input_error(error)
                print_status(f"process {shard.index} leaves its share to process 0: {cause}")
            return Report()

    def _scalars(self, each: ScheduledBenchmark, report: Report, folder: Path) -> dict[str, float]:
        scalars = report.scalars(each.name)
        if report and not (report["complete"] and len(scalars) > 1 and not report["contradicted"]):
            notes = "".join(f"\n- {note}" for note in report_notes(report))
            self._warn(f"{folder} has scores that are not logged.{notes}")
        return scalars

    def _together(self, work: Callable[[], T]) -> list[T]:
        """Return every process's result of `work`, or raise the first's failure on all of them."""
        from accelerate.utils import gather_object

        outcome: T | InputError
        try:
            outcome = work()
        except Exception as error:
            outcome = _as_input_error(error)
        outcomes: list[Any] = gather_object([outcome]) if self.shard.count > 1 else [outcome]
        for each in (outcome, *outcomes):
            if isinstance(each, InputError):
                raise each
        return outcomes

    def _warn(self, text: str) -> None:
        if not self.shard.index:
            print_status(f"warning: {text}")


def _as_input_error(error: Exception) -> InputError:
    """Return an error that can be sent to other processes."""
    if isinstance(error, InputError):
        return error
    converted = InputError(redact_keys(describe_user_error(error)))
    converted.__cause__ = error
    return converted
