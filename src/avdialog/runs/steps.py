"""The steps of one job, each of which is paid for once."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from avdialog.base.errors import ItemError
from avdialog.runs.jobs import Job
from avdialog.runs.journal import Journal, Line


@dataclass(frozen=True)
class Steps:
    """The intermediate results of one job, journalled so that each is paid for only once."""

    journal: Journal
    job: Job

    def stored(self, name: str) -> Line | None:
        """Return a step's record, or None if it is absent or failed."""
        line = self.journal.get(self.job.item.key, self.job.variant, name)
        return None if line is None or line.failed else line

    def keep(self, name: str, line: Line) -> Line:
        """Journal a record as the step `name` of this job, and return it."""
        line = replace(line, key=self.job.item.key, variant=self.job.variant, step=name)
        self.journal.add([line])
        return line

    async def do(self, name: str, work: Callable[[], Awaitable[Line]]) -> Line:
        """Return a step's stored record, or run `work` and journal it. A failure is then raised."""
        line = self.stored(name) or self.keep(name, await work())
        if line.failed:
            raise ItemError(line.output["error"])
        return line
