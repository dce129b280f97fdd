"""Human ratings: the CSV file that the review page appends to, or one made by hand."""

import csv
import io
import os
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from avdialog.base.errors import InputError
from avdialog.base.tables import TableRow, escape_cell, normalise_name, read_table
from avdialog.base.validation import check_format
from avdialog.base.writers import write_error
from avdialog.judging.right_or_wrong import RIGHT
from avdialog.scoring.ratings import LEVELS, RIGHT_OR_WRONG

FORMAT = 1
#: The file's name in a run's folder.
RATINGS = "ratings.csv"
#: `time` is last, so that a row which was cut short has none.
COLUMNS = (
    *("format", "rater", "role", "item", "variant", "step"),
    *("criterion", "score", "rubric", "reply", "time"),
)
_HEADER = ",".join(COLUMNS).encode()
# Without a byte order mark, Excel reads Chinese as Latin-1.
_BOM = "\ufeff".encode()
_VERDICT_WORDS = {
    **dict.fromkeys(["0", "wrong", "incorrect", "false", "no", "n", "错", "否"], 0),
    **dict.fromkeys(["1", "right", "correct", "true", "yes", "y", "对", "是"], 1),
}


class CaseId(NamedTuple):
    """The identifier of one rated case in a run."""

    role: str
    item: str
    variant: str
    step: str


@dataclass(frozen=True)
class HumanRating:
    """One rater's score on one criterion."""

    rater: str
    place: CaseId
    criterion: str
    score: int
    #: The rubric's label and a digest of the reply. A table made by hand may lack them.
    rubric: str = ""
    reply: str = ""
    #: When the page saved it. None for a row made by hand.
    time: datetime | None = None
    where: str = ""


def rater_key(name: str) -> str:
    """Normalise a rater's name, so that case, spacing and invisible characters do not matter."""
    return " ".join(unicodedata.normalize("NFKC", visible_text(name)).casefold().split())


def visible_text(text: str) -> str:
    """Remove format characters, such as joiners and direction marks."""
    return "".join(char for char in text if unicodedata.category(char) != "Cf")


def read_rating_rows(path: Path) -> list[TableRow]:
    """Read the rows of a ratings table, which must have a `score` column."""
    return read_table(path, ["score"])


def saved_time(row: TableRow) -> datetime | None:
    """Return when the page saved a row, checking its format. A row made by hand has no time."""
    return _parse_time(row) if row.get("format") else None


def parse_rating(
    row: TableRow, place: CaseId, criterion: str, scale: Sequence[int] = LEVELS
) -> HumanRating:
    """Parse a row into a rating, checking that its score is on the scale."""
    time, score = saved_time(row), _parse_score(row, scale)
    rater, rubric, reply = (row.get(name, "") for name in ("rater", "rubric", "reply"))
    # In a table made by hand, a column of that name may well hold the reply's text.
    return HumanRating(
        rater, place, criterion, score, rubric, reply if time else "", time, row.where
    )


def latest_ratings(votes: Iterable[HumanRating]) -> list[HumanRating]:
    """Keep one rating for each rater, case and criterion: the latest that the page saved.

    A row made by hand has no time, so it is an error if it conflicts with another.
    """
    kept: dict[tuple[str, CaseId, str], HumanRating] = {}
    for vote in votes:
        key = rater_key(vote.rater), vote.place, vote.criterion
        earlier = kept.setdefault(key, vote)
        if vote.time and earlier.time:
            kept[key] = vote if vote.time >= earlier.time else earlier
        elif vote.score != earlier.score:
            raise InputError(
                f"{vote.where}: it gives {vote.criterion} of {vote.place.item} a {vote.score}, "
                f"and {earlier.where.rpartition(', ')[2]} gives it a {earlier.score}.",
                'remove one of the two, or name who gave each in a column "rater".',
            )
    return list(kept.values())


class RatingsFile:
    """The review page's ratings file. Several threads and processes may use it at once."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._cache: tuple[tuple[int, int], list[HumanRating]] | None = None

    def check(self) -> None:
        """Raise now if a rating could not be saved later."""
        self.votes()
        self._append(b"")

    def votes(self) -> list[HumanRating]:
        """Return the latest rating for each rater, case and criterion."""
        status = self.path.stat() if self.path.exists() else None
        if status is None or not status.st_size:
            return []
        version, read = (status.st_size, status.st_mtime_ns), self._cache
        if read is None or read[0] != version:
            with self.path.open("rb") as file:
                self._check_header(file.readline(1000))
            read = self._cache = (
                version,
                latest_ratings(map(_parse_saved_row, read_rating_rows(self.path))),
            )
        return read[1]

    def add(
        self, rater: str, place: CaseId, scores: Mapping[str, int], rubric: str, reply: str
    ) -> None:
        """Append a case's scores. All are on disk when this returns, and none if it raises."""
        out, time = io.StringIO(), datetime.now(UTC).isoformat(timespec="microseconds")
        csv.writer(out, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n").writerows(
            [FORMAT, *map(escape_cell, (rater, *place, criterion)), score, rubric, reply, time]
            for criterion, score in scores.items()
        )
        self._append(out.getvalue().encode(errors="backslashreplace"))

    def _append(self, rows: bytes) -> None:
        from filelock import FileLock

        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            # Held for one write, so that undoing a failed one cannot cut another's rows.
            lock = FileLock(self.path.with_name(f".{self.path.name}.lock"))
            with lock, self.path.open("a+b", buffering=0) as file:
                size = file.seek(0, os.SEEK_END)
                if size:
                    file.seek(0)
                    self._check_header(file.readline(1000))
                    file.seek(-1, os.SEEK_END)
                    rows = rows if file.read(1) == b"\n" or not rows else b"\n" + rows
                else:
                    rows = _BOM + _HEADER + b"\n" + rows
                try:
                    while rows:
                        rows = rows[file.write(rows) :]
                    os.fsync(file.fileno())
                except OSError:
                    file.truncate(size)
                    raise
        except OSError as error:
            raise write_error(self.path, error) from error

    def _check_header(self, line: bytes) -> None:
        if line.removeprefix(_BOM).replace(b'"', b"").rstrip() != _HEADER:
            raise InputError(
                f"{self.path} is not as this version's review page writes it, so the page will "
                "not add to it.",
                "move it, or name another file with --ratings.",
            )


def _parse_saved_row(row: TableRow) -> HumanRating:
    place, criterion = CaseId(*(row[name] for name in CaseId._fields)), row["criterion"]
    # The file does not say whether a criterion of that name is a verdict or a user's own.
    scale = range(RIGHT_OR_WRONG[0], LEVELS[-1] + 1) if criterion == RIGHT else LEVELS
    return parse_rating(row, place, criterion, scale)


def _parse_score(row: TableRow, scale: Sequence[int]) -> int:
    if scale == RIGHT_OR_WRONG:
        word = normalise_name(row.filled("score"))
        score = _VERDICT_WORDS.get(re.sub(r"[.,]0+$", "", word))
        fix = "write right or wrong, or else 1 or 0"
    else:
        score = int(number) if (number := row.number("score")) in scale else None
        fix = f"write a whole number from {scale[0]} to {scale[-1]}"
    if score is None:
        raise InputError(
            f"{row.where}: the score {row['score'][:80]} is not on the scale.",
            f"{fix}, with a row for each rater.",
        )
    return score


def _parse_time(row: TableRow) -> datetime:
    number = row["format"]
    check_format({"format": int(number) if number.isdecimal() else None}, FORMAT, row.where)
    try:
        time = datetime.fromisoformat(row.get("time", ""))
    except ValueError:
        raise InputError(
            f'{row.where}: it was cut short, or its "time" was changed.',
            "remove the row, or write a time such as 2026-01-31T09:30:00Z.",
        ) from None
    return time if time.tzinfo else time.replace(tzinfo=UTC)
