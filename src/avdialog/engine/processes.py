"""Sharing a command's steps among the processes of a launch.

The first leads: it alone writes the manifest and reports, and it does whatever the others leave.
"""

from collections.abc import Awaitable, Callable, Coroutine, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from avdialog.base.concurrency import run_sync
from avdialog.base.errors import InputError
from avdialog.base.progress import print_status
from avdialog.base.signals import defer_signals, stop_reason
from avdialog.runs.budget import LIMIT_REACHED
from avdialog.runs.folder import Run
from avdialog.runs.shards import Follower, Leader, Shard

ASK, ASSESS = "ask", "assess"

#: Work that returns why it stopped, if it did so early.
Work = Callable[[], Awaitable[str | None]]


@dataclass(frozen=True)
class Launch:
    """The first process's side of a launch. Without a `leader`, it is the only one."""

    shard: Shard
    leader: Leader | None = None

    def begin(self, step: str, message: str = "") -> None:
        """Let the other processes begin a step."""
        if self.leader:
            self.leader.begin(step, message)

    async def share(self, step: str, run: Run, own: Work, rest: Work) -> str | None:
        """Do this process's share of a step, wait for the others, and then do the `rest`."""
        if self.leader is None:
            return await own()
        defer_signals()
        self.begin(step)
        try:
            stopped = await own()
        except InputError as error:
            print_status(f"process 0 stops once the others have: {error}")
            await self.wait(step)
            raise
        await self.wait(step)
        run.reload()
        if stopped and not stopped.startswith(LIMIT_REACHED):
            return stopped
        # What is left by a process that died, or whose share of the money ran out.
        return await rest()

    async def wait(self, step: str) -> None:
        """Wait until the others have ended a step, since a launcher kills them once this fails."""
        for index in range(1, self.shard.count):
            if self.leader and not await self.leader.wait_for(index, step) and not stop_reason():
                print_status(f"warning: process {index} never started.")


@contextmanager
def lead(folder: Path, shard: Shard) -> Iterator[Launch]:
    """Let the other processes join, if there are any. They wait for as long as this lasts."""
    if shard.count == 1:
        yield Launch(shard)
        return
    with Leader(folder) as leader:
        yield Launch(shard, leader)


def follow(
    follower: Follower,
    shard: Shard,
    folder: Path,
    steps: Mapping[str, Callable[[Run], Coroutine[Any, Any, object]]],
) -> None:
    """Do this process's share of each step, once the first process has begun it."""
    defer_signals()
    for step, work in steps.items():
        if not follower.wait_to_begin(step):
            return
        try:
            run = Run.open(folder)
            run.is_follower = True
            run_sync(work(run))
        except InputError as error:
            # A launcher kills every process once one fails, with their requests in flight.
            print_status(f"process {shard.index} leaves its share to process 0: {error}")
        follower.end(step)
