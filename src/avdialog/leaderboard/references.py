"""The data that a board scores against: opening it, and what visitors may know of it."""

import os
import shlex
from bisect import bisect_left
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from avdialog.base.errors import InputError
from avdialog.base.paths import Location
from avdialog.base.writers import digest
from avdialog.benchmarks.base import Benchmark
from avdialog.benchmarks.builders.suite import DEFAULT_SIZE
from avdialog.benchmarks.registry import benchmark_class
from avdialog.catalog.commands import has_public_seed
from avdialog.catalog.loader import identify_data, is_generated, open_data
from avdialog.catalog.suite_names import LARGEST_SIZE, SuiteName
from avdialog.data.dataset import Dataset, read_index
from avdialog.data.hub import hub_id
from avdialog.models.tts.settings import BUILT_IN_VOICES
from avdialog.reports.media_digests import MediaDigests

_PUBLIC_LABELS = "Its labels are public, so an entry could have been copied from them."


@dataclass(frozen=True)
class SuiteBuild:
    """The options that build an open suite whose seed is public."""

    suite: str
    seed: int
    size: int
    voice: str

    @property
    def command(self) -> str:
        script = self.suite.partition("@")[0]
        options = ["--size", str(self.size), "--seed", str(self.seed), "--voice", self.voice]
        return shlex.join(
            ["avdialog", "data", "build", script, *options, "--out", script + "-data"]
        )


@dataclass(frozen=True)
class ReferenceData:
    """Data that a board scores against."""

    benchmark: str
    dataset: Dataset
    #: Tells it from the board's other data, even of the same name.
    key: str
    #: The names by which its owner knows it, which may be local paths.
    aliases: frozenset[str]
    #: Whether the labels are kept from submitters.
    private: bool
    #: Whether they may be, since the Hub did not say that the data is public.
    may_be_private: bool
    #: For visitors: who can read its labels.
    labels: str
    #: What anyone can give `--data` to open it, or None if only the owner can hand it out.
    public_name: str | None
    #: An open suite's seed, if it is public.
    seed: int | None
    build: SuiteBuild | None
    media: MediaDigests

    @property
    def items(self) -> int:
        return sum(map(len, self.dataset.tasks.values()))

    @property
    def title(self) -> str:
        """Its name, with what tells it from other builds."""
        seed = "" if self.seed is None else f", seed {self.seed}"
        access = "private" if self.private else "public"
        return f"{self.dataset.source.name} ({self.items:,} items{seed}, {access} labels)"

    @property
    def about(self) -> str:
        """For visitors: what it is, its size and seed, and who can read its labels."""
        source, tasks = self.dataset.source, len(self.dataset.tasks)
        size = f"It has {self.items:,} items" + (f" in {tasks} tasks" if tasks > 1 else "")
        if self.seed is not None:
            options = f"size {self.build.size} and " if self.build else ""
            size += f", and was generated with {options}seed {self.seed}"
        return f"Scored against {source.description} ({source.name}). {size}. {self.labels}"

    @property
    def how_to_get(self) -> str:
        """What a submitter must do to run on it."""
        name = self.dataset.source.name
        if self.public_name:
            return f"run with --data {shlex.quote(self.public_name)}"
        if self.build:
            return f"build it with `{self.build.command}`, and give that folder as --data"
        if self.seed is not None and name in benchmark_class(self.benchmark).earlier_suites:
            return (
                f"give --data a copy of {name} with seed {self.seed} that an earlier avdialog "
                "built, since this version is no longer generated"
            )
        copy = "the copy without answers" if self.private else "a copy of the data"
        return f"ask the board's owner for {copy}, and give it as --data"


def open_reference(data: Location) -> tuple[ReferenceData, Path]:
    """Open data to score entries against. Return it with its folder."""
    benchmark, folder = identify_data(data)
    dataset, given = open_data(benchmark, folder, None), os.fspath(data)
    if dataset.withheld:
        raise InputError(
            f"{data} has its answers withheld.", "give the board the full copy to score against."
        )
    access, source = _visibility(given), dataset.source
    is_seed_public = has_public_seed(benchmark, dataset, folder)
    if access in ("public", "unknown") or is_seed_public:
        private, labels = False, _PUBLIC_LABELS
    elif access == "gated" or source.official:
        private, labels = False, "Its labels are public to all who are given access to the data."
    elif benchmark.has_suite(source.name):
        private, labels = True, "Its seed and labels are private."
    else:
        private, labels = True, "Its labels are private, unless they are published elsewhere."
    seed = _seed(benchmark, folder) if is_seed_public else None
    build = None if seed is None else _suite_build(benchmark, dataset, folder, seed)
    public_name: str | None
    if access != "private":
        public_name = given
    elif is_generated(benchmark, folder) and build:
        public_name = folder.name
    elif given == benchmark.name and hub_id(benchmark.default_data):
        public_name = benchmark.default_data
    else:
        public_name = _suite_name(build) if build else None
    reference = ReferenceData(
        benchmark=benchmark.name,
        dataset=dataset,
        key=digest([source.name, dict(dataset.fingerprints)]),
        aliases=frozenset({given, Path(given).name, source.name, public_name or given}),
        private=private,
        may_be_private=private or (access == "unknown" and not is_seed_public),
        labels=labels,
        public_name=public_name,
        seed=seed,
        build=build,
        media=MediaDigests(dataset),
    )
    return reference, folder


def _seed(benchmark: Benchmark, folder: Path) -> int:
    from avdialog.catalog.default_suite import suite_class

    if not is_generated(benchmark, folder):
        return int(read_index(folder).seed or 0)
    named = SuiteName.parse(folder.name)
    return suite_class(benchmark, named.suite).DEFAULT_SEED if named.seed is None else named.seed


def _suite_build(
    benchmark: Benchmark, dataset: Dataset, folder: Path, seed: int
) -> SuiteBuild | None:
    """Return how to build an open suite again, if this version of avdialog can."""
    from avdialog.catalog.default_suite import suite_class
    from avdialog.models.registry import open_voice

    name, voice = dataset.source.name, dataset.source.voice or ""
    if name != benchmark.open_suite or voice not in BUILT_IN_VOICES:
        return None
    if is_generated(benchmark, folder):
        return SuiteBuild(name, seed, SuiteName.parse(folder.name).size or DEFAULT_SIZE, voice)
    kind, speaker = suite_class(benchmark), open_voice(voice, check=False)

    def counts(size: int) -> Counter[str]:
        suite, by_task = kind(speaker, size, seed), Counter[str]()
        for subset, items in suite.subsets().items():
            by_task[suite.task_of(subset)] += items
        return +by_task

    # A build does not record its size, and sizes that give the same counts give the same items.
    own = Counter({task: len(items) for task, items in dataset.tasks.items()})
    sizes = range(1, min(own.total(), LARGEST_SIZE) + 1)
    least = 1 + bisect_left(sizes, own.total(), key=lambda size: counts(size).total())
    size = next((size for size in (DEFAULT_SIZE, least) if counts(size) == own), None)
    return SuiteBuild(name, seed, size, voice) if size else None


def _suite_name(build: SuiteBuild) -> str | None:
    """Return the name under which `--data` generates a suite, unless its seed is too long."""
    try:
        return str(SuiteName.parse(str(SuiteName(build.suite, build.seed, build.size))))
    except InputError:
        return None


def _visibility(data: str) -> str:
    """Return "private", "gated" or "public" for a dataset, or "unknown" if the Hub fails."""
    if not (named := hub_id(data)):
        return "private"
    from huggingface_hub import dataset_info

    try:
        info = dataset_info(named[0])
    except Exception:  # the client raises its own, its HTTP library's and OS errors
        return "unknown"
    return "private" if info.private else "gated" if info.gated else "public"
