"""Data-parallel runs. Processes coordinate through the run's folder, with no collective call.

Rank 0 leads: it holds the run's lock, writes the manifest, and admits the others. Each of those
holds a lock of its own while it works, so the leader can tell a slow one from a dead one. Files
say when a step may begin, and who has ended it.
"""

import asyncio
import os
import secrets
import shutil
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from avdialog.base.errors import InputError
from avdialog.base.progress import print_status
from avdialog.base.signals import request_stop, stop_reason
from avdialog.base.writers import digest, write_error, write_text
from avdialog.data.items import Item
from avdialog.runs.folder import PROCESSES_DIR

#: How long either side waits for the other to start. Once both have, there is no limit.
START_SECONDS = 600.0
_POLL_SECONDS = 0.1
_LAUNCH = ("TORCHELASTIC_RUN_ID", "MASTER_ADDR", "MASTER_PORT", "WORLD_SIZE")
_TOO_LATE = "too late"
_STOP = "stop"
_LEAVING_SECONDS = 0.5


@dataclass(frozen=True)
class Shard:
    """One process's rank, and the number of processes."""

    index: int = 0
    count: int = 1

    @classmethod
    def from_launcher(cls) -> "Shard":
        """Read this process's rank from the environment of Accelerate or torchrun."""
        rank, count, local = (os.environ.get(n, "") for n in ("RANK", "WORLD_SIZE", "LOCAL_RANK"))
        if rank.isdecimal() and count.isdecimal() and local and int(rank) < int(count):
            return cls(int(rank), int(count))
        if os.environ.get("ACCELERATE_USE_CPU", "").lower() == "true":
            print_status("warning: `accelerate launch --cpu` starts one process; see docs/runs.md.")
        return cls()

    def title(self, work: str) -> str:
        """Return the title of this process's progress."""
        return f"{work} (process {self.index} of {self.count})" if self.count > 1 else work

    def of(self, items: Sequence[Item]) -> Sequence[Item]:
        """Return this shard's items: every `count`th group. A group's items must be adjacent."""
        if self.count == 1:
            return items
        share, groups, last = [], -1, None
        for item in items:
            groups += item.group != last
            last = item.group
            if groups % self.count == self.index:
                share.append(item)
        return share


def check_no_stale_workers(folder: Path, leader: "Leader | None" = None) -> None:
    """Raise if processes of an earlier launch, whose leader died, still work on the run."""
    for admitted in (folder / PROCESSES_DIR).glob("*.go"):
        is_own = leader is not None and admitted.read_text() == leader.name
        if not is_own and _is_held(admitted.with_suffix(".lock")):
            raise InputError(
                f"{folder} is in use by a process of an earlier command.", "wait for it or stop it."
            )


class Leader:
    """Rank 0's coordinator. It admits processes from a thread, as model loading blocks asyncio."""

    def __init__(self, folder: Path) -> None:
        self._processes_dir = folder / PROCESSES_DIR
        self.name = f"leader-{secrets.token_hex(8)}.lock"
        self._alive = FileLock(self._processes_dir / self.name)
        self._admitted: dict[int, Path | None] = {}
        self._deadline = time.monotonic() + START_SECONDS
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._admit, daemon=True)

    def __enter__(self) -> "Leader":
        try:
            self._processes_dir.mkdir(parents=True, exist_ok=True)
            self._alive.acquire()
        except OSError as error:
            raise write_error(self._processes_dir.parent, error) from error
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._thread.join()
        self._alive.release()
        # Those who were waiting for this process see that it has ended, and let go.
        deadline = time.monotonic() + _LEAVING_SECONDS
        while any(map(_is_held, self._processes_dir.glob("*.lock"))):
            if time.monotonic() > deadline:
                return
            time.sleep(_POLL_SECONDS)
        shutil.rmtree(self._processes_dir, ignore_errors=True)

    def begin(self, step: str, message: str = "") -> None:
        """Let the other processes begin a step."""
        write_text(self._processes_dir / f"{self.name}.{step}", message)

    def expect_no_more(self) -> None:
        """Wait for no process that has not been admitted yet."""
        self._deadline = time.monotonic()

    async def wait_for(self, index: int, step: str = "") -> bool:
        """Wait until a process has ended a step, left or died. Return False if it never started."""
        while index not in self._admitted and time.monotonic() < self._deadline:
            if stop_reason():
                break
            await asyncio.sleep(_POLL_SECONDS)
        lock = self._admitted.setdefault(index, None)
        while lock and _is_held(lock) and not lock.with_suffix(f".{step}-ended").exists():
            await asyncio.sleep(_POLL_SECONDS)
        return lock is not None

    def _admit(self) -> None:
        told_to_stop = False
        while not self._closing.wait(_POLL_SECONDS):
            if stop_reason() and not told_to_stop:  # The signal may reach this machine alone.
                told_to_stop = True
                self.begin(_STOP)
            for hello in self._processes_dir.glob(f"{_launch_id()}-*.hello"):
                lock = hello.with_suffix(".lock")
                hello.unlink(missing_ok=True)
                if _is_held(lock):
                    mine = self._admitted.setdefault(int(hello.stem.split("-")[1]), lock) == lock
                    write_text(hello.with_suffix(".go"), self.name if mine else _TOO_LATE)


class Follower:
    """A process other than rank 0. It stays until the leader ends, however long that takes."""

    def __init__(self, folder: Path, shard: Shard) -> None:
        self._folder, self._index = folder, shard.index
        self._name = folder / PROCESSES_DIR / f"{_launch_id()}-{shard.index}-{secrets.token_hex(8)}"
        self._alive = FileLock(self._name.with_suffix(".lock"))
        self._deadline = time.monotonic() + START_SECONDS
        #: The lock that the leader holds, once it has admitted this process.
        self._leader: Path | None = None
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)

    def __enter__(self) -> "Follower":
        try:
            self._name.parent.mkdir(parents=True, exist_ok=True)
            self._alive.acquire()
            self._name.with_suffix(".hello").touch()
        except OSError as error:
            raise write_error(self._folder, error) from error
        self._thread.start()
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        self._closing.set()
        self._thread.join()
        self._alive.release()
        # A launcher gives the nodes only minutes to end after one another.
        while kind is None and self._leader and _is_held(self._leader):
            time.sleep(_POLL_SECONDS)

    def wait_for_admission(self) -> bool:
        """Wait for the leader to start, and return whether it counts on this process."""
        go = self._name.with_suffix(".go")
        while not go.exists():
            if stop_reason():
                return False
            if time.monotonic() > self._deadline:
                raise InputError(
                    f"process {self._index} did not find process 0 at {self._folder}.",
                    "read process 0's output, and put --out on a disk that all nodes share.",
                )
            time.sleep(_POLL_SECONDS)
        if (answer := go.read_text()) != _TOO_LATE:
            self._leader = self._name.with_name(answer)
        return self._leader is not None

    def wait_to_begin(self, step: str) -> bool:
        """Wait until the leader begins a step. Return False if it ends first, or all must stop."""
        if self._leader is None and not self.wait_for_admission():
            return False
        while self._leader and _is_held(self._leader) and not stop_reason():
            if self._has_begun(step):
                return True
            time.sleep(_POLL_SECONDS)
        return False

    def message(self, step: str) -> str:
        """Return what the leader said as it began a step."""
        return Path(f"{self._leader}.{step}").read_text(encoding="utf-8")

    def end(self, step: str) -> None:
        """Tell the leader that this process has done its share of a step."""
        write_text(self._name.with_suffix(f".{step}-ended"), "")

    def _has_begun(self, step: str) -> bool:
        return bool(self._leader and Path(f"{self._leader}.{step}").exists())

    def _watch(self) -> None:
        while not self._closing.wait(_POLL_SECONDS):
            if self._has_begun(_STOP):
                request_stop("process 0 was asked to stop")


@contextmanager
def join_leader(folder: Path, shard: Shard) -> Iterator[bool]:
    """Wait for the leader to admit this process, and yield whether it should run its shard."""
    with Follower(folder, shard) as follower:
        yield follower.wait_for_admission()


def _launch_id() -> str:
    return digest([os.environ.get(name) for name in _LAUNCH])


def _is_held(lock: Path) -> bool:
    if not lock.exists():
        return False
    try:
        with FileLock(lock, timeout=0):
            return False
    except Timeout:
        return True
    except FileNotFoundError:
        return False
