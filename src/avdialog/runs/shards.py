"""Data-parallel runs. Processes coordinate through the run's folder, with no collective call.

Rank 0 leads: it holds the run's lock, writes the manifest, and admits the others. Each of those
holds a lock of its own while it works, so the leader can tell a slow one from a dead one.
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
from avdialog.base.writers import digest, write_text
from avdialog.data.items import Item
from avdialog.runs.folder import PROCESSES_DIR

#: How long either side waits for the other to start. Once both have, there is no limit.
START_SECONDS = 600.0
_POLL_SECONDS = 0.1
_LAUNCH = ("TORCHELASTIC_RUN_ID", "MASTER_ADDR", "MASTER_PORT", "WORLD_SIZE")
_TOO_LATE = "too late"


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
            print_status(
                "warning: `accelerate launch --cpu` starts one process; see docs/scale.md."
            )
        return cls()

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


def check_no_stale_workers(folder: Path) -> None:
    """Raise if processes of an earlier launch, whose leader died, still work on the run."""
    for admitted in (folder / PROCESSES_DIR).glob("*.go"):
        if _is_held(admitted.with_suffix(".lock")):
            raise InputError(
                f"{folder} is in use by a process of an earlier command.", "wait for it or stop it."
            )


class Leader:
    """Rank 0's coordinator. It admits processes from a thread, as model loading blocks asyncio."""

    def __init__(self, folder: Path) -> None:
        self._processes_dir = folder / PROCESSES_DIR
        self._alive = FileLock(self._processes_dir / f"leader-{secrets.token_hex(8)}.lock")
        self._admitted: dict[int, Path | None] = {}
        self._deadline = time.monotonic() + START_SECONDS
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._admit, daemon=True)

    def __enter__(self) -> "Leader":
        self._processes_dir.mkdir(exist_ok=True)
        self._alive.acquire()
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._thread.join()
        self._alive.release()
        if not any(map(_is_held, self._processes_dir.glob("*.lock"))):
            shutil.rmtree(self._processes_dir, ignore_errors=True)

    async def wait_for(self, index: int) -> bool:
        """Wait until a process has finished its shard or died. Return False if it never started."""
        while index not in self._admitted and time.monotonic() < self._deadline:
            await asyncio.sleep(_POLL_SECONDS)
        lock = self._admitted.setdefault(index, None)
        while lock and _is_held(lock):
            await asyncio.sleep(_POLL_SECONDS)
        return lock is not None

    def _admit(self) -> None:
        while not self._closing.wait(_POLL_SECONDS):
            for hello in self._processes_dir.glob(f"{_launch_id()}-*.hello"):
                lock = hello.with_suffix(".lock")
                hello.unlink(missing_ok=True)
                if _is_held(lock):
                    mine = self._admitted.setdefault(int(hello.stem.split("-")[1]), lock) == lock
                    answer = Path(self._alive.lock_file).name if mine else _TOO_LATE
                    write_text(hello.with_suffix(".go"), answer)


@contextmanager
def join_leader(folder: Path, shard: Shard) -> Iterator[bool]:
    """Wait for the leader to admit this process, and yield whether it should run its shard."""
    name = folder / PROCESSES_DIR / f"{_launch_id()}-{shard.index}-{secrets.token_hex(8)}"
    name.parent.mkdir(parents=True, exist_ok=True)
    go = name.with_suffix(".go")
    with FileLock(name.with_suffix(".lock")):
        name.with_suffix(".hello").touch()
        deadline = time.monotonic() + START_SECONDS
        while not go.exists():
            if time.monotonic() > deadline:
                raise InputError(
                    f"process {shard.index} did not find process 0 at {folder}.",
                    "read process 0's output, and put --out on a disk that all nodes share.",
                )
            time.sleep(_POLL_SECONDS)
        answer = go.read_text()
        yield answer != _TOO_LATE
    # A launcher gives the nodes only minutes to end after one another.
    while answer != _TOO_LATE and _is_held(name.with_name(answer)):
        time.sleep(_POLL_SECONDS)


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
