"""`--max-cost`: starting only those requests that the money left can pay for."""

from collections import Counter
from collections.abc import Mapping

from avdialog.runs.jobs import Job


class Budget:
    """The `--max-cost` limit, which admits only the jobs that the remaining money covers.

    Each job reserves the highest cost seen in its task. A task's first job runs alone, since its
    cost is unknown, and may overshoot.
    """

    def __init__(self, left: float) -> None:
        self._left = left
        self._highest_cost: dict[str, float] = {}
        self._active: Counter[str] = Counter()
        self._cost_unknown = False

    def admits(self, job: Job) -> bool:
        """Return whether the job may start now."""
        if self._cost_unknown or any(
            n and task not in self._highest_cost for task, n in self._active.items()
        ):
            return False
        reserved = sum(self._highest_cost.get(task, 0) * n for task, n in self._active.items())
        if job.item.task not in self._highest_cost:
            guess = max(self._highest_cost.values(), default=0)
            return reserved < self._left and reserved + guess <= self._left
        return reserved + self._highest_cost[job.item.task] <= self._left + 1e-12

    def learn(self, job: Job, bill: Mapping[str, float]) -> None:
        """Record the total cost of a job, from this launch or an earlier one."""
        if "cost" in bill:
            task = job.item.task
            self._highest_cost[task] = max(self._highest_cost.get(task, 0), bill["cost"])

    def started(self, job: Job) -> None:
        """Reserve money for a job that starts."""
        self._active[job.item.task] += 1

    def ended(self, job: Job, bill: Mapping[str, float], paid_before: float, *, ok: bool) -> None:
        """Charge a job. `bill` is its usage, and `paid_before` its steps' cost when it started."""
        self._active[job.item.task] -= 1
        if "cost" in bill:
            self._left -= bill["cost"] - paid_before
            self.learn(job, bill)
        elif ok and not bill.get("cached"):
            self._cost_unknown = True

    @property
    def reason(self) -> str:
        """The message that says why no more jobs start."""
        if self._cost_unknown:
            return "the server does not report its tokens, so --max-cost cannot be kept"
        return "--max-cost is reached; raise it to go on"
