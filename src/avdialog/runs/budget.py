"""`--max-cost`: starting only those requests that the money left can pay for."""

from collections import Counter
from collections.abc import Mapping

from avdialog.runs.jobs import Job


class Budget:
    """Each job reserves the most that a job of its task has cost.

    A task's first job goes alone, since nothing is known of its cost, and may overshoot.
    """

    def __init__(self, left: float) -> None:
        self._left = left
        self._dearest: dict[str, float] = {}
        self._active: Counter[str] = Counter()
        self._blind = False

    def admits(self, job: Job) -> bool:
        if self._blind or any(n and task not in self._dearest for task, n in self._active.items()):
            return False
        reserved = sum(self._dearest.get(task, 0) * n for task, n in self._active.items())
        if job.item.task not in self._dearest:
            guess = max(self._dearest.values(), default=0)
            return reserved < self._left and reserved + guess <= self._left
        return reserved + self._dearest[job.item.task] <= self._left + 1e-12

    def learn(self, job: Job, bill: Mapping[str, float]) -> None:
        """Note what a whole job cost, in this launch or an earlier one."""
        if "cost" in bill:
            task = job.item.task
            self._dearest[task] = max(self._dearest.get(task, 0), bill["cost"])

    def started(self, job: Job) -> None:
        self._active[job.item.task] += 1

    def ended(self, job: Job, bill: Mapping[str, float], paid_before: float, *, ok: bool) -> None:
        """`bill` is the job's usage, and `paid_before` what its steps had cost at its start."""
        self._active[job.item.task] -= 1
        if "cost" in bill:
            self._left -= bill["cost"] - paid_before
            self.learn(job, bill)
        elif ok and not bill.get("cached"):
            self._blind = True

    @property
    def reason(self) -> str:
        if self._blind:
            return "the server does not report its tokens, so --max-cost cannot be kept"
        return "--max-cost is reached; raise it to go on"
