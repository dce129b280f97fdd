"""The steps of one job, each of which is paid for once."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from avdialog.base.errors import ItemError
from avdialog.runs.jobs import Job
from avdialog.runs.journal import Journal, Line


@dataclass(frozen=True)
class Steps:
    journal: Journal
    job: Job

    def stored(self, name: str) -> Line | None:
        line = self.journal.get(self.job.item.key, self.job.variant, name)
        return None if line is None or line.failed else line

    def keep(self, name: str, line: Line) -> Line:
        line = replace(line, key=self.job.item.key, variant=self.job.variant, step=name)
        self.journal.add([line])
        return line

    async def do(self, name: str, work: Callable[[], Awaitable[Line]]) -> Line:
        """The step's stored line, or else that of `work`. A failed one is kept, then raised."""
        line = self.stored(name) or self.keep(name, await work())
        if line.failed:
            raise ItemError(line.output["error"])
        return line
