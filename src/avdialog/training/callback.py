"""`BenchmarkCallback`: benchmarks every N steps of a `Trainer`, logged through its trackers."""

import inspect
import weakref
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from avdialog.base.errors import InputError
from avdialog.base.imports import require_modules
from avdialog.base.paths import Location
from avdialog.base.signals import stop_signals
from avdialog.runs.shards import Shard
from avdialog.training.evaluation import Evaluator
from avdialog.training.options import read_benchmarks

# Without them the name still imports, as `from avdialog import *` needs.
try:
    from transformers import TrainerCallback
except ImportError:
    TrainerCallback = object

#: Trainer's trackers file a name that starts so under `eval/`.
_PREFIX = "eval_"


class BenchmarkCallback(TrainerCallback):  # type: ignore[misc]
    """Evaluates the model that is being trained `every` so many steps, on all processes.

    `benchmarks` is a benchmark, a list of them, or a dict from a name to its own options, in which
    `benchmark` defaults to that name. `options` are those of `avdialog.run`, for all of them.
    Each evaluation is a run in `out/NAME/step-N`. `processor` defaults to the Trainer's.
    """

    def __init__(
        self,
        benchmarks: Location | Sequence[Location] | Mapping[str, Mapping[str, Any]],
        out: Location,
        *,
        every: int,
        at_start: bool = False,
        at_end: bool = True,
        processor: Any = None,
        **options: Any,
    ) -> None:
        require_modules("torch", "BenchmarkCallback", "torch", "transformers", "accelerate")
        if type(every) is not int or every < 1:
            raise InputError(f"every is {every!r}.", "make it a whole number of steps, 1 or more.")
        if not out:
            raise InputError("the evaluations need a folder.", "give it after the benchmarks.")
        self._benchmarks = read_benchmarks(benchmarks, options)
        self._out, self._processor = Path(out).expanduser(), processor
        self._every, self._at_start, self._at_end = every, at_start, at_end
        #: The last step that was evaluated in this call of `train`.
        self._evaluated: int | None = None

    def on_train_begin(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        self._evaluated = None
        # Weak, so that deleting the Trainer frees its model at once.
        self._trainer = weakref.ref(_find_trainer(state))
        self._evaluator(args, given).check()
        # Training that resumes at its last step has no epoch.
        if state.global_step >= state.max_steps:
            self._evaluate_if_due(args, state, control, given)

    def on_epoch_begin(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        # For the step that training starts from. Only now can every callback take a log.
        self._evaluate_if_due(args, state, control, given)

    def on_step_end(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        self._evaluate_if_due(args, state, control, given)

    def on_epoch_end(self, args: Any, state: Any, control: Any, **given: Any) -> None:
        # An early stop shows only here. By `on_train_end`, the trackers are closed.
        self._evaluate_if_due(args, state, control, given, stops=control.should_training_stop)

    def _evaluator(self, args: Any, given: Mapping[str, Any]) -> Evaluator:
        processor = given.get("processing_class") if self._processor is None else self._processor
        shard = Shard(args.process_index, args.world_size)
        return Evaluator(self._benchmarks, self._out, given["model"], processor, shard)

    def _evaluate_if_due(
        self, args: Any, state: Any, control: Any, given: Mapping[str, Any], *, stops: bool = False
    ) -> None:
        step = state.global_step
        is_last = self._at_end and (stops or step >= state.max_steps)
        is_due = (step % self._every == 0 or is_last) if step else self._at_start
        if not is_due or step == self._evaluated:
            return
        self._evaluated = step
        # A resumed Trainer has the scores of its checkpoint's step.
        rows = (row for row in state.log_history if row.get("step") == step)
        logged = {name.removeprefix(_PREFIX): value for row in rows for name, value in row.items()}
        # A signal has its effect once the scores are logged.
        with stop_signals():
            if scalars := self._evaluator(args, given).evaluate(step, logged):
                self._log(control, {_PREFIX + name: value for name, value in scalars.items()})

    def _log(self, control: Any, scalars: dict[str, float]) -> None:
        from transformers import Trainer

        should_log = control.should_log
        # Not a subclass's `log`: TRL's would add its running means to this row, and reset them.
        Trainer.log(self._trainer(), scalars)
        # Any log clears it, and this step's loss would be lost.
        control.should_log = should_log


def _find_trainer(state: Any) -> Any:
    """Return the Trainer that is calling. transformers gives a callback no reference to it."""
    from transformers import Trainer

    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        caller = frame.f_locals.get("self")
        if isinstance(caller, Trainer) and caller.state is state:
            return caller
    raise InputError(
        "BenchmarkCallback was not called by a transformers Trainer.",
        "in a loop of your own, call `avdialog.run`, and log its report's `scalars()`.",
    )
