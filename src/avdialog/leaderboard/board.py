"""A leaderboard's entries, its submission quota, and opening it with its reference data."""

import os
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from avdialog.base.errors import InputError
from avdialog.base.paths import Location, cache_dir
from avdialog.base.progress import print_status
from avdialog.base.writers import digest
from avdialog.benchmarks.registry import (
    benchmark_class,
    named_benchmark,
    open_suites,
)
from avdialog.data.hub import hub_id
from avdialog.leaderboard.main_conditions import Recipe, read_main_file
from avdialog.leaderboard.ranking import BoardEntry
from avdialog.leaderboard.references import ReferenceData, open_reference
from avdialog.leaderboard.rescoring import CheckedSubmission
from avdialog.leaderboard.store import (
    MAIN_FILE,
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
    RESUBMIT_FIX,
    content_id,
    quote,
    read_judged,
    read_submission,
    suffix_of,
)
from avdialog.reports.compare import compare
from avdialog.reports.comparison_report import make_comparison_report
from avdialog.reports.result import EvalResult
from avdialog.runs.folder import is_run
from avdialog.version import __version__

ENTRIES_A_DAY = 10
TRIES_AN_HOUR = 40
NO_SUCH_ENTRY = "no such entry is on the board.", "reload the page, and choose again."


class BoardData:
    """A board's datasets. An open suite's is generated when it is first needed."""

    def __init__(self, given: Sequence[ReferenceData], suites: Mapping[str, str]) -> None:
        self._given, self._suites = given, suites
        self._lock, self._opened = threading.Lock(), cache(open_reference)
        #: The names of the benchmarks that the board takes.
        self.benchmarks = list(dict.fromkeys([*suites, *(each.benchmark for each in given)]))

    def of(self, benchmark: str, source: str | None = None) -> list[ReferenceData]:
        """Return the data that a run on the data named `source` may be scored against."""
        source = self._suites.get(benchmark) if source is None else source
        if benchmark in self._suites and benchmark_class(benchmark).has_suite(source):
            with self._lock:
                return [self._opened(source)[0]]
        return [each for each in self._given if each.benchmark == benchmark]


@dataclass(frozen=True)
class _CachedEntry:
    """A scored entry, with what is needed to tell whether it must be scored again."""

    entry: BoardEntry
    content: str
    source: str
    #: A digest of all that the scores depend on.
    inputs_digest: str = ""
    #: Whether the submission says which media its model was given.
    has_media: bool = False
    #: Whether there are verdicts on it that are not the owner's.
    unsealed: bool = False
    #: Why the owner's verdicts on it cannot be used, if they cannot.
    damaged: str = ""


#: Raise it when an entry gains a field, so that cached ones are scored again.
_ENTRY_VERSION = 4
_CACHE = TypeAdapter(dict[str, _CachedEntry])
_UNSEALED = "has no seal of the owner's, so its verdicts are ignored. `avdialog seal` gives one."
_NOT_JUDGED = "The owner's verdicts on it cannot be read, so they are not used."


class Board:
    """A store's entries, each scored once. It is thread-safe, and its errors suit visitors."""

    def __init__(
        self, store: BoardStore, data: BoardData, private_paths: Sequence[Path] = ()
    ) -> None:
        self.store, self.data = store, data
        self.private_paths = list(private_paths)
        #: The stored files that are not used, each with why.
        self.skipped: list[str] = []
        #: By benchmark, the conditions that the owner states for its main table.
        self.stated: dict[str, Recipe] = {}
        #: Rises whenever the entries or the stated conditions change.
        self.revision = 0
        self._stated_id: str | None = None
        self._stated_faults: list[str] = []
        self._lock = threading.Lock()
        self._listing: dict[str, str] = {}
        self._quota = _SubmissionQuota(lambda: self._listing)
        #: By path, the entries that were scored on upload and are not yet in a listing.
        self._fresh: dict[str, _CachedEntry] = {}
        self._scored: dict[str, _CachedEntry] = {}
        self._refused: dict[tuple[str, str], str] = {}
        with suppress(ValueError):  # a damaged cache, or one of another shape, is made again
            self._scored = _CACHE.validate_json(store.recall() or b"{}")

    def entries(self, benchmark: str) -> list[BoardEntry]:
        return [each.entry for each in self._scored.values() if each.entry.benchmark == benchmark]

    def paths(self, benchmark: str) -> list[str]:
        """Return the store paths of a benchmark's entries."""
        return [path for path, each in self._scored.items() if each.entry.benchmark == benchmark]

    def unsealed(self) -> list[str]:
        """Return the paths of the verdict files that are ignored for lack of a seal."""
        return _unsealed(self._scored)

    def has_data_of(self, benchmark: str) -> bool:
        return benchmark in self.data.benchmarks

    def reference_of(self, entry: BoardEntry) -> ReferenceData:
        """Return the data that an entry was scored against."""
        source = (entry.signature.get("data") or "").partition("#")[0]
        return next(r for r in self.data.of(entry.benchmark, source) if r.key == entry.data)

    def refresh(self) -> None:
        """List the store again, and score the entries that are new or out of date."""
        with self._lock:
            self._listing, scored, skipped = self.store.listing(), {}, []
            for path in sorted(filter(is_entry, self._listing)):
                try:
                    scored[path] = self._cached_or_score(path)
                except InputError as error:
                    skipped.append(error.problem)
                except Exception as error:  # its text could quote a reference
                    skipped.append(f"{quote(path)} could not be scored ({type(error).__name__}).")
            skipped += [f"{quote(path)} {_UNSEALED}" for path in _unsealed(scored)]
            restated = self._read_stated()
            changed, self._scored = scored != self._scored, scored
            self.skipped = [*self._stated_faults, *skipped, *self.damaged()]
            self.revision += changed or restated
            if changed:
                try:
                    self.store.remember(_CACHE.dump_json(scored))
                except InputError as error:
                    print_status(f"warning: the scores were not cached: {error.problem}")

    def submit(self, file: Path, user: str | None = None) -> BoardEntry:
        """Score a file and, unless it is refused, store it."""
        with self._quota.reserve(user) if user else nullcontext():
            try:
                checked = self.checked(file, "the file")
                content = content_id(file)
                path = entry_path(checked.submission.name, content, suffix_of(file), user)
                if self._has(content, user):
                    self.refresh()  # the owner may have deleted it since
                    if self._has(content, user):
                        raise InputError("this file is on the board already.", "look for its row.")
                scored = self._score(checked, path, content, None)
            except InputError:
                raise
            except Exception as error:
                problem = f"the file could not be scored ({type(error).__name__})."
                raise InputError(problem, RESUBMIT_FIX) from None
            self._fresh[path] = scored
            try:
                self.store.add(path, file)
            except InputError as error:  # its cause and its fix are the owner's
                self._fresh.pop(path, None)
                print_status(f"error: {error}")
                raise InputError(
                    "the board could not store the file.",
                    "try again later. The board's log tells its owner why.",
                ) from None
            try:
                self.refresh()
            except InputError as error:  # it is stored, and the next refresh will find it
                print_status(f"warning: {error.problem}")
            return self._scored.get(path, scored).entry

    def entry(self, key: str) -> BoardEntry:
        return self._find(key)[1].entry

    def result(self, key: str) -> EvalResult:
        """Score the entry with this id again. The result holds labels, and is not for visitors."""
        path, scored = self._find(key)
        checked = self.checked(self.store.fetch(path), quote(path))
        return checked.result(self.judged(scored.content))

    def compare(self, first: str, second: str) -> dict[str, Any]:
        """Compare two entries by id, without the items and counts that would reveal labels."""
        one, other = self.entry(first), self.entry(second)
        before, after = (replace(self.result(key), contradicted={}) for key in (first, second))
        report = dict(make_comparison_report(compare(before, after)))
        del report["flipped"]
        shown = {*one.scores, *one.figures} & {*other.scores, *other.figures}
        shown |= {name.partition(".")[0] for name in shown}  # a task that has only parts
        for part in ("tasks", "summary"):
            report[part] = {name: each for name, each in report[part].items() if name in shown}
        return report

    def checked(self, file: Path, where: str) -> CheckedSubmission:
        """Read a submission and check it against the references. Errors call it `where`."""
        submission = read_submission(file, where)
        benchmark, source = submission.manifest.benchmark, submission.manifest.data.source.name
        if not self.has_data_of(benchmark):
            raise InputError(
                f"{where} is of {quote(benchmark)}, a benchmark that this board does not take.",
                f"submit a run of {', '.join(self.data.benchmarks)}.",
            )
        if not (references := self.data.of(benchmark, source)):
            suite = benchmark_class(benchmark).open_suite
            raise InputError(
                f"{where} was run on other data ({quote(source)}) than this board's {suite}.",
                f"run with --data {suite}.",
            )
        return CheckedSubmission(submission, references, where, suffix_of(file) == ".zip")

    def judged(self, content: str) -> OwnerVerdicts | None:
        """Return the owner's usable verdicts on the submission with this content id, if any."""
        if any(each.damaged and each.content == content for each in self._scored.values()):
            return None
        file = self._sealed_file(content)
        return read_judged(file, judged_path(content)) if file else None

    def damaged(self) -> list[str]:
        """Return why each of the owner's verdict files that cannot be used is ignored."""
        return sorted({each.damaged for each in self._scored.values() if each.damaged})

    def _sealed_file(self, content: str) -> Path | None:
        path = judged_path(content)
        is_sealed = path in self._listing and self.store.is_sealed(path)
        return self.store.fetch(path) if is_sealed else None

    def _has(self, content: str, user: str | None) -> bool:
        return any((s.content, s.entry.user) == (content, user) for s in self._scored.values())

    def _find(self, key: str) -> tuple[str, _CachedEntry]:
        for path, scored in self._scored.items():
            if scored.entry.id == key:
                return path, scored
        raise InputError(*NO_SUCH_ENTRY)

    def _read_stated(self) -> bool:
        """Read the owner's conditions if their file has changed, and return whether it has."""
        if (current := self._listing.get(MAIN_FILE)) == self._stated_id:
            return False
        stated: dict[str, Recipe] = {}
        errors: list[InputError] = []
        try:
            if current and self.store.origin(MAIN_FILE) == "pull request":
                problem = f"a pull request wrote {MAIN_FILE}, so it is ignored."
                errors = [InputError(problem, "as the owner, commit it yourself.")]
            elif current:
                data_of = {name: partial(self.data.of, name) for name in self.data.benchmarks}
                stated, errors = read_main_file(self.store.fetch(MAIN_FILE), data_of)
        except InputError as error:  # of the store: keep what is known, and try again next time
            self._stated_faults = [error.problem]
            return False
        self.stated, self._stated_id = stated, current
        self._stated_faults = [str(error).replace("\n", " ") for error in errors]
        return True

    def _cached_or_score(self, path: str) -> _CachedEntry:
        fresh, known = self._fresh.pop(path, None), self._scored.get(path)
        if fresh and judged_path(fresh.content) not in self._listing:
            return replace(fresh, inputs_digest=self._inputs_digest(path, fresh))
        if known and known.inputs_digest == self._inputs_digest(path, known):
            return known
        if why := self._refused.get((path, self._listing[path])):
            raise InputError(why)
        file = self.store.fetch(path)
        try:
            checked = self.checked(file, quote(path))
        except InputError as error:
            self._refused[path, self._listing[path]] = error.problem
            raise
        content = content_id(file)
        file_of_verdicts, where = self._sealed_file(content), judged_path(content)
        try:
            judged = read_judged(file_of_verdicts, quote(where)) if file_of_verdicts else None
            scored = self._score(checked, path, content, judged)
        except InputError:
            if not file_of_verdicts:
                raise
            scored = self._score(checked, path, content, None)
            entry = replace(scored.entry, notes=[*scored.entry.notes, _NOT_JUDGED])
            why = f"{quote(where)} is damaged, so its verdicts are ignored."
            scored = replace(scored, entry=entry, unsealed=False, damaged=why)
        return replace(scored, inputs_digest=self._inputs_digest(path, scored))

    def _score(
        self, checked: CheckedSubmission, path: str, content: str, judged: OwnerVerdicts | None
    ) -> _CachedEntry:
        entry = checked.entry(digest([path, content]), user_of(path), judged)
        data = checked.submission.manifest.data
        has_media = any(task.media for task in data.tasks.values())
        unsealed = judged is None and judged_path(content) in self._listing
        return _CachedEntry(entry, content, data.source.name, "", has_media, unsealed)

    def _inputs_digest(self, path: str, scored: _CachedEntry) -> str:
        kind, judged = benchmark_class(scored.entry.benchmark), judged_path(scored.content)
        verdicts = judged in self._listing and [self._listing[judged], self.store.seal_id(judged)]
        data = [
            [
                each.dataset.source.name,
                dict(each.dataset.fingerprints),
                scored.has_media and each.media.state(kind),
            ]
            for each in self.data.of(kind.name, scored.source)
        ]
        scorer = [kind.scorer_version, kind.source_file and kind.source_file.digest, __version__]
        return digest([self._listing[path], verdicts, data, scorer, _ENTRY_VERSION])


def _unsealed(scored: Mapping[str, _CachedEntry]) -> list[str]:
    return sorted({judged_path(each.content) for each in scored.values() if each.unsealed})


class _SubmissionQuota:
    """The limits on how often a user may submit, since each score leaks a little of the labels.

    Entries are counted from the stored `paths`, so that a restart does not reset them.
    """

    def __init__(self, paths: Callable[[], Iterable[str]]) -> None:
        self._paths = paths
        self._lock = threading.Lock()
        self._tries: defaultdict[str, list[datetime]] = defaultdict(list)
        self._in_progress: Counter[str] = Counter()

    @contextmanager
    def reserve(self, user: str) -> Iterator[None]:
        with self._lock:
            now, key = datetime.now(UTC), user.lower()
            times = (time_of(p) for p in self._paths() if (user_of(p) or "").lower() == key)
            entries = [*filter(None, times), *[now] * self._in_progress[key]]
            _check_limit(entries, ENTRIES_A_DAY, timedelta(days=1), "entries in a day")
            tries = _check_limit(
                self._tries[key], TRIES_AN_HOUR, timedelta(hours=1), "tries in an hour"
            )
            self._tries[key] = [*tries, now]
            self._in_progress[key] += 1
        try:
            yield
        finally:
            with self._lock:
                self._in_progress[key] -= 1


def _check_limit(times: list[datetime], limit: int, span: timedelta, what: str) -> list[datetime]:
    recent = sorted(time for time in times if time > datetime.now(UTC) - span)
    if len(recent) >= limit:
        raise InputError(
            f"you have reached the limit of {limit} {what}.",
            f"submit again after {recent[-limit] + span:%Y-%m-%d %H:%M} UTC.",
        )
    return recent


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
    results: Location,
    data: Sequence[Location] = (),
    keys: Collection[str] | None = None,
    files: Sequence[Location] = (),
) -> Board:
    """Open a leaderboard that scores against `data`.

    With no `data`, each open suite is a reference, and is built when an entry first needs it.
    `keys` are the public keys whose seals a Space trusts. `files` are further benchmarks, whose
    own source is their reference unless `data` has one.
    """
    store, added = open_store(results, keys), {named_benchmark(file): file for file in files}
    given: list[ReferenceData] = []
    private = [cache_dir(), *([store.folder] if isinstance(store, FolderStore) else [])]
    # Lazy, so that it sees what `data` has given.
    sources = (
        file
        for kind, file in added.items()
        if kind.default_data and all(each.benchmark != kind.name for each in given)
    )
    for each in chain(data, sources):
        reference, folder = open_reference(each)
        given.append(reference)
        private.append(folder)
    board = Board(store, BoardData(given, {} if data else open_suites()), private)
    board.refresh()
    return board
