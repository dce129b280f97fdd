"""Sealing: a leaderboard's owner signs stored verdicts to vouch for them."""

from collections.abc import Sequence
from typing import NamedTuple

from avdialog.api import Location
from avdialog.api.board import open_store
from avdialog.base.errors import InputError, unknown
from avdialog.results.board.store import JUDGED, is_judged
from avdialog.results.submission_file import quote, read_judged


class Sealing(NamedTuple):
    """The files of verdicts that `seal` sealed, and those that it skipped."""

    #: By path, the assessors whose verdicts are now sealed.
    sealed: dict[str, list[str]]
    #: By path, why a file was not sealed.
    left: dict[str, str]
    note: str | None


def seal_board(results: Location, names: Sequence[str] = ()) -> Sealing:
    """Seal the named files, or else all but those that a pull request wrote."""
    store = open_store(results)
    if not (every := sorted(filter(is_judged, store.listing()))):
        raise InputError(f"{results} has no verdicts in {JUDGED}.", "give a board's results.")
    named = [JUDGED + name.removeprefix(JUDGED) for name in names]
    for path in named:
        if path not in every:
            raise unknown("file of verdicts", path, every)
    sealed, left = {}, {}
    for path in (path for path in named or every if not store.is_sealed(path)):
        if not named and store.origin(path) == "pull request":
            left[path] = "a pull request wrote it. Delete it or, if it is yours, name it."
            continue
        try:
            assessors = read_judged(store.fetch(path), quote(path)).assessors
        except InputError as error:
            left[path] = error.problem
        else:
            sealed[path] = [f"{role} by {quote(each.label)}" for role, each in assessors.items()]
    if sealed:
        store.seal(list(sealed))
    return Sealing(sealed, left, store.after_sealing())
