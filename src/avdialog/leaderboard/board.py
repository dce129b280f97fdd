"""A leaderboard's entries, its submission quota, and opening it with its reference data."""

import os
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from avdialog.base.errors import InputError
from avdialog.base.paths import Location, cache_dir
from avdialog.base.progress import print_status
from avdialog.base.writers import digest
from avdialog.benchmarks.registry import benchmark_class, benchmark_names, open_suites
from avdialog.catalog.commands import has_public_seed
from avdialog.catalog.loader import identify_data, open_data
from avdialog.data.hub import hub_id
from avdialog.leaderboard.ranking import BoardEntry
from avdialog.leaderboard.rescoring import CheckedSubmission, ReferenceData
from avdialog.leaderboard.store import (
    BoardStore,
    FolderStore,
    entry_path,
    is_entry,
    judged_path,
    time_of,
    user_of,
)
from avdialog.leaderboard.submission import OwnerVerdicts
from avdialog.leaderboard.submission_file import (
    content_id,
    quote,
    read_judged,
    read_submission,
    suffix_of,
)
from avdialog.reports.media_digests import MediaDigests
from avdialog.runs.folder import is_run
from avdialog.version import __version__

ENTRIES_A_DAY = 10
TRIES_AN_HOUR = 40

#: From a benchmark's name and a submission's name for its data to what it may be scored against.
References = Callable[[str, str], Sequence[ReferenceData]]

_PUBLIC_LABELS = "Its labels are public, so an entry could have been copied from them."


# How often one user may submit. Each score tells a little about private labels.


class SubmissionQuota:
    """Entries are counted from the stored `paths`, so that a restart does not reset them."""

    def __init__(self, paths: Callable[[], Iterable[str]]) -> None:
        self._paths = paths
        self._lock = threading.Lock()
        self._tries: defaultdict[str, list[datetime]] = defaultdict(list)
        self._under_way: Counter[str] = Counter()

    @contextmanager
    def turn(self, user: str) -> Iterator[None]:
        with self._lock:
            now, own = datetime.now(UTC), user.lower()
            times = (time_of(p) for p in self._paths() if (user_of(p) or "").lower() == own)
            entries = [*filter(None, times), *[now] * self._under_way[own]]
            _within(entries, ENTRIES_A_DAY, timedelta(days=1), "entries in a day")
            tries = _within(self._tries[own], TRIES_AN_HOUR, timedelta(hours=1), "tries in an hour")
            self._tries[own] = [*tries, now]
            self._under_way[own] += 1
        try:
            yield
        finally:
            with self._lock:
                self._under_way[own] -= 1


def _within(times: list[datetime], most: int, span: timedelta, what: str) -> list[datetime]:
    recent = sorted(time for time in times if time > datetime.now(UTC) - span)
    if len(recent) >= most:
        raise InputError(
            f"you have reached the limit of {most} {what}.",
            f"submit again after {recent[-most] + span:%Y-%m-%d %H:%M} UTC.",
        )
    return recent


# A board: the entries of a store, each scored once.


@dataclass(frozen=True)
class _Scored:
    entry: BoardEntry
    content: str
    source: str
    #: A digest of all that the scores depend on.
    basis: str = ""
    #: Whether the submission says which media its model was given.
    has_media: bool = False
    #: Whether there are verdicts on it that are not the owner's.
    unsealed: bool = False


_CACHE = TypeAdapter(dict[str, _Scored])
_UNSEALED = "has no seal of the owner's, so its verdicts are ignored. `avdialog seal` gives one."


class Board:
    """Safe to use from many threads. Every error may be shown to a visitor."""

    def __init__(
        self,
        store: BoardStore,
        references: References,
        about: Mapping[str, Sequence[str]],
        private_paths: Sequence[Path] = (),
    ) -> None:
        self.store, self._references, self._about = store, references, about
        self.private_paths = list(private_paths)
        #: The stored files that are not used, each with why.
        self.skipped: list[str] = []
        self._lock = threading.Lock()
        self._listing: dict[str, str] = {}
        self._quota = SubmissionQuota(lambda: self._listing)
        #: By path: what has been scored on upload, and is not yet in a listing.
        self._fresh: dict[str, _Scored] = {}
        self._scored: dict[str, _Scored] = {}
        self._refused: dict[tuple[str, str], str] = {}
        with suppress(ValueError):  # a damaged cache, or one of another shape, is made again
            self._scored = _CACHE.validate_json(store.recall() or b"{}")

    def entries(self, benchmark: str) -> list[BoardEntry]:
        return [each.entry for each in self._scored.values() if each.entry.benchmark == benchmark]

    def paths(self, benchmark: str) -> list[str]:
        """Of its entries, in the store."""
        return [path for path, each in self._scored.items() if each.entry.benchmark == benchmark]

    def unsealed(self) -> list[str]:
        """The paths of the verdicts on its entries that it ignores."""
        return _unsealed(self._scored)

    def about(self, benchmark: str) -> list[str]:
        return list(self._about.get(benchmark) or ["This board takes no entries of it."])

    def refresh(self) -> None:
        """Take in what has been stored since the last look."""
        with self._lock:
            self._listing, scored, skipped = self.store.listing(), {}, []
            for path in sorted(filter(is_entry, self._listing)):
                try:
                    scored[path] = self._current(path)
                except InputError as error:
                    skipped.append(error.problem)
                except Exception as error:  # its text could quote a reference
                    skipped.append(f"{quote(path)} could not be scored ({type(error).__name__}).")
            skipped += [f"{quote(path)} {_UNSEALED}" for path in _unsealed(scored)]
            changed, self._scored, self.skipped = scored != self._scored, scored, skipped
            if changed:
                try:
                    self.store.remember(_CACHE.dump_json(scored))
                except InputError as error:
                    print_status(f"warning: the scores were not cached: {error.problem}")

    def submit(self, file: Path, user: str | None = None) -> BoardEntry:
        """Score a file and, unless it is refused, store it."""
        with self._quota.turn(user) if user else nullcontext():
            try:
                rescoring = self.checked(file, "the file")
                content = content_id(file)
                path = entry_path(rescoring.submission.name, content, suffix_of(file), user)
                for each in self._scored.values():
                    if (each.content, each.entry.user) == (content, user):
                        raise InputError("this file is on the board already.", "look for its row.")
                scored = self._scored_as(rescoring, path, content, None)
            except InputError:
                raise
            except Exception as error:
                raise InputError(
                    f"the file could not be scored ({type(error).__name__}).",
                    "write it again with `avdialog submit`.",
                ) from None
            self._fresh[path] = scored
            self.store.add(path, file)
            try:
                self.refresh()
            except InputError as error:  # it is stored, and the next look will find it
                print_status(f"warning: {error.problem}")
            return self._scored.get(path, scored).entry

    def compare(self, first: str, second: str) -> dict[str, Any]:
        """By the entries' ids. Which items flipped would give labels away, so that is left out."""
        from avdialog.reports.compare import compare
        from avdialog.reports.comparison_report import make_comparison_report

        by_id = {each.entry.id: (path, each) for path, each in self._scored.items()}
        if not {first, second} <= by_id.keys():
            raise InputError("no such entry is on the board.", "reload the page, and choose again.")
        pair = [by_id[first], by_id[second]]
        results = [
            self.checked(self.store.fetch(path), quote(path)).result(self.judged(each.content))
            for path, each in pair
        ]
        found = dict(make_comparison_report(compare(*results)))
        del found["flipped"]
        shown = pair[0][1].entry.scores.keys() & pair[1][1].entry.scores.keys()
        shown |= {name.partition(".")[0] for name in shown}  # a task that has only parts
        for part in ("tasks", "summary"):
            found[part] = {name: each for name, each in found[part].items() if name in shown}
        return found

    def checked(self, file: Path, where: str) -> CheckedSubmission:
        submission = read_submission(file, where)
        benchmark, source = submission.manifest.benchmark, submission.manifest.data.source.name
        if benchmark not in benchmark_names():
            raise InputError(
                f"{where} is of {quote(benchmark)}, a benchmark that this board does not have.",
                f"submit a run of {', '.join(self._about)}.",
            )
        return CheckedSubmission(submission, self._references(benchmark, source), where)

    def judged(self, content: str) -> OwnerVerdicts | None:
        """The owner's verdicts on a submission. Anyone else's are ignored."""
        path = judged_path(content)
        if path in self._listing and self.store.is_sealed(path):
            return read_judged(self.store.fetch(path), path)
        return None

    def _current(self, path: str) -> _Scored:
        fresh, known = self._fresh.pop(path, None), self._scored.get(path)
        if fresh and judged_path(fresh.content) not in self._listing:
            return replace(fresh, basis=self._basis(path, fresh))
        if known and known.basis == self._basis(path, known):
            return known
        if why := self._refused.get((path, self._listing[path])):
            raise InputError(why)
        file = self.store.fetch(path)
        try:
            rescoring = self.checked(file, quote(path))
        except InputError as error:
            self._refused[path, self._listing[path]] = error.problem
            raise
        content = content_id(file)
        scored = self._scored_as(rescoring, path, content, self.judged(content))
        return replace(scored, basis=self._basis(path, scored))

    def _scored_as(
        self, rescoring: CheckedSubmission, path: str, content: str, judged: OwnerVerdicts | None
    ) -> _Scored:
        entry = rescoring.entry(digest([path, content]), user_of(path), judged)
        data = rescoring.submission.manifest.data
        has_media = any(task.media for task in data.tasks.values())
        unsealed = judged is None and judged_path(content) in self._listing
        return _Scored(entry, content, data.source.name, "", has_media, unsealed)

    def _basis(self, path: str, scored: _Scored) -> str:
        kind, judged = benchmark_class(scored.entry.benchmark), judged_path(scored.content)
        verdicts = judged in self._listing and [self._listing[judged], self.store.seal_id(judged)]
        data = [
            [
                each.dataset.source.name,
                dict(each.dataset.fingerprints),
                scored.has_media and each.media.state(kind),
            ]
            for each in self._references(kind.name, scored.source)
        ]
        return digest([self._listing[path], verdicts, data, kind.scorer_version, __version__])


def _unsealed(scored: Mapping[str, _Scored]) -> list[str]:
    return sorted({judged_path(each.content) for each in scored.values() if each.unsealed})


def open_store(results: Location, keys: Collection[str] | None = None) -> BoardStore:
    """Open a leaderboard's store. OWNER/NAME is on the Hub, unless OWNER is a local folder."""
    if not hub_id(os.fspath(results)):
        return FolderStore(Path(results).expanduser())
    from avdialog.leaderboard.hub_store import HubStore

    return HubStore(os.fspath(results), keys)


def is_board(location: str) -> bool:
    """Return whether a location names a leaderboard's results rather than a run."""
    if hub_id(location):
        return True
    folder = Path(location).expanduser()
    files = (path for pattern in ("*.*", "users/*/*.*") for path in folder.glob(pattern))
    return not is_run(folder) and any(is_entry(f.relative_to(folder).as_posix()) for f in files)


def open_board(
    results: Location, data: Sequence[Location] = (), keys: Collection[str] | None = None
) -> Board:
    """Open a leaderboard that scores against `data`.

    With no `data`, each open suite is a reference, and is built when an entry first needs it.
    `keys` are the public keys whose seals a Space trusts.
    """
    store = open_store(results, keys)
    given, about = defaultdict(list), defaultdict(list)
    private = [cache_dir(), *([store.folder] if isinstance(store, FolderStore) else [])]
    for each in data:
        reference, folder = open_reference(each)
        given[reference.benchmark].append(reference)
        about[reference.benchmark].append(reference.about)
        private.append(folder)
    suites = {} if data else open_suites()
    for name, suite in suites.items():
        about[name].append(f"Scored against the default open suite, {suite}. {_PUBLIC_LABELS}")
    lock, opened = threading.Lock(), cache(open_reference)

    def references(benchmark: str, source: str) -> list[ReferenceData]:
        if suites.get(benchmark) != source:
            return given.get(benchmark, [])
        with lock:
            return [opened(source)[0]]

    board = Board(store, references, dict(about), private)
    board.refresh()
    return board


def open_reference(data: Location) -> tuple[ReferenceData, Path]:
    """Open data to score entries against. Return it with its folder."""
    benchmark, folder = identify_data(data)
    dataset = open_data(benchmark, folder, None)
    if dataset.withheld:
        raise InputError(
            f"{data} has its answers withheld.", "give the board the full copy to score against."
        )
    access = _visibility(os.fspath(data))
    if access == "public" or has_public_seed(benchmark, dataset, folder):
        private, labels = False, _PUBLIC_LABELS
    elif access == "gated" or dataset.source.official:
        private, labels = False, "Its labels are public to all who are given access to the data."
    elif dataset.source.name == benchmark.open_suite:
        private, labels = True, "Its seed and labels are private."
    else:
        private, labels = True, "Its labels are private, unless they are published elsewhere."
    about = f"Scored against {dataset.source.description} ({dataset.source.name}). {labels}"
    return ReferenceData(benchmark.name, dataset, private, about, MediaDigests(dataset)), folder


def _visibility(data: str) -> str:
    """Return "private", "gated" or "public" for a dataset. If the Hub fails, assume public."""
    if not (named := hub_id(data)):
        return "private"
    from huggingface_hub import dataset_info

    try:
        found = dataset_info(named[0])
    except Exception:  # the client raises its own, its HTTP library's and OS errors
        return "public"
    return "private" if found.private else "gated" if found.gated else "public"
