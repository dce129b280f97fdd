"""A board: the entries of a store, each scored once."""

import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from avdialog.base.errors import InputError
from avdialog.base.progress import say
from avdialog.base.writing import digest
from avdialog.benchmarks.registry import benchmark_class, benchmark_names
from avdialog.results.board.entry import Entry
from avdialog.results.board.quota import Quota
from avdialog.results.board.rescoring import Reference, Rescoring
from avdialog.results.board.store import Store, entry_path, is_entry, judged_path, user_of
from avdialog.results.submission import Judged
from avdialog.results.submission_file import (
    content_id,
    quote,
    read_judged,
    read_submission,
    suffix_of,
)
from avdialog.version import __version__

#: From a benchmark's name and a submission's name for its data to what it may be scored against.
References = Callable[[str, str], Sequence[Reference]]


@dataclass(frozen=True)
class _Scored:
    entry: Entry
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
        store: Store,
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
        self._quota = Quota(lambda: self._listing)
        #: By path: what has been scored on upload, and is not yet in a listing.
        self._fresh: dict[str, _Scored] = {}
        self._scored: dict[str, _Scored] = {}
        self._refused: dict[tuple[str, str], str] = {}
        with suppress(ValueError):  # a damaged cache is made again
            self._scored = _CACHE.validate_json(store.recall() or b"{}")

    def entries(self, benchmark: str) -> list[Entry]:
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
                    say(f"warning: the scores were not cached: {error.problem}")

    def submit(self, file: Path, user: str | None = None) -> Entry:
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
                say(f"warning: {error.problem}")
            return self._scored.get(path, scored).entry

    def compare(self, first: str, second: str) -> dict[str, Any]:
        """By the entries' ids. Which items flipped would give labels away, so that is left out."""
        from avdialog.results.compare import compare

        by_id = {each.entry.id: (path, each) for path, each in self._scored.items()}
        if not {first, second} <= by_id.keys():
            raise InputError("no such entry is on the board.", "reload the page, and choose again.")
        pair = [by_id[first], by_id[second]]
        reports = [
            self.checked(self.store.fetch(path), quote(path)).report(self.judged(each.content))
            for path, each in pair
        ]
        found = dict(compare(*reports))
        del found["flipped"]
        shown = pair[0][1].entry.scores.keys() & pair[1][1].entry.scores.keys()
        shown |= {name.partition(".")[0] for name in shown}  # a task that has only parts
        for part in ("tasks", "summary"):
            found[part] = {name: each for name, each in found[part].items() if name in shown}
        return found

    def checked(self, file: Path, where: str) -> Rescoring:
        submission = read_submission(file, where)
        benchmark, source = submission.manifest.benchmark, submission.manifest.data.source.name
        if benchmark not in benchmark_names():
            raise InputError(
                f"{where} is of {quote(benchmark)}, a benchmark that this board does not have.",
                f"submit a run of {', '.join(self._about)}.",
            )
        return Rescoring(submission, self._references(benchmark, source), where)

    def judged(self, content: str) -> Judged | None:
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
        self, rescoring: Rescoring, path: str, content: str, judged: Judged | None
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
