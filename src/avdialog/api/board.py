"""Opening a leaderboard with its reference data."""

import os
import threading
from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cache
from pathlib import Path

from avdialog.api import Location
from avdialog.api.datasets import has_public_seed
from avdialog.api.opening import identify, open_data
from avdialog.base.errors import InputError
from avdialog.base.paths import cache_dir
from avdialog.benchmarks.registry import open_suites
from avdialog.data.hub import hub_id
from avdialog.results.board.board import Board
from avdialog.results.board.rescoring import Reference
from avdialog.results.board.store import FolderStore, Store, is_entry
from avdialog.results.media_digests import MediaDigests
from avdialog.runs.folder import is_run

_PUBLIC_LABELS = "Its labels are public, so an entry could have been copied from them."


def open_store(results: Location, keys: Collection[str] | None = None) -> Store:
    """Open a leaderboard's store. OWNER/NAME is on the Hub, unless OWNER is a local folder."""
    if not hub_id(os.fspath(results)):
        return FolderStore(Path(results).expanduser())
    from avdialog.results.board.hub import HubStore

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

    def references(benchmark: str, source: str) -> list[Reference]:
        if suites.get(benchmark) != source:
            return given.get(benchmark, [])
        with lock:
            return [opened(source)[0]]

    board = Board(store, references, dict(about), private)
    board.refresh()
    return board


def open_reference(data: Location) -> tuple[Reference, Path]:
    """Open data to score entries against. Return it with its folder."""
    benchmark, folder = identify(data)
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
    return Reference(benchmark.name, dataset, private, about, MediaDigests(dataset)), folder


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
