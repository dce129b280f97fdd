"""`RunConfig`: the options of `run`, `score` and `judge`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from avdialog.base.errors import InputError, unknown_name_error
from avdialog.base.paths import Location
from avdialog.benchmarks.base import Benchmark
from avdialog.benchmarks.registry import make_benchmark, named_benchmark
from avdialog.models.base import DROPS
from avdialog.models.client import LLMClient
from avdialog.models.registry import read_settings

#: As `--judge`: score the raw replies of a run that has had a judge.
NO_JUDGE = "none"


@dataclass(frozen=True, kw_only=True)
class RunConfig:
    """A command's options, named as on the command line. It leaves out those that it lacks."""

    #: A name, or a Python file.
    benchmark: Location | None = None
    model: Location | None = None
    out: Location | None = None
    data: Location | None = None
    judge: Location | None = None
    user: Location | None = None
    tasks: str | Sequence[str] | None = None
    limit: int | None = None
    repeats: int | None = None
    concurrency: int | None = None
    max_cost: float | None = None
    cache: bool = False
    dry_run: bool = False
    drop: str | None = None
    rules: str | None = None
    prompts: Location | None = None
    paper: bool = False
    #: `--set`.
    settings: Mapping[str, Any] | None = None
    #: Whether the processes of an Accelerate or torchrun launch share the work.
    distributed: bool = False

    def __post_init__(self) -> None:
        for name in ("limit", "repeats", "concurrency"):
            if (value := getattr(self, name)) is not None and value < 1:
                raise InputError(f"--{name} is {value}.", "make it 1 or more.")
        if self.drop is not None and self.drop not in DROPS:
            raise unknown_name_error("kind to drop", self.drop, DROPS)

    @property
    def folder(self) -> Path | None:
        """The run's folder, or None for a run in memory."""
        return Path(self.out).expanduser() if self.out else None

    def make_benchmark(self) -> Benchmark:
        """Create the benchmark, with `--set` and the flags that are short for its settings."""
        return make_benchmark(
            named_benchmark(self.benchmark or ""),
            self.settings,
            user=self.user and os.fspath(self.user),
            rules=self.rules,
            prompts=self.prompts and os.fspath(self.prompts),
            paper=self.paper or None,
        )

    def make_judge(self) -> LLMClient | None:
        """Create the client of `--judge`, which loads nothing until it is opened."""
        if self.judge in (None, "", NO_JUDGE):
            return None
        return LLMClient(read_settings(str(self.judge)), cache=self.cache or None)
