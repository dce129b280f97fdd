"""A board's table as CSV."""

from pathlib import Path
from tempfile import TemporaryDirectory

from avdialog.base.tables import write_table
from avdialog.leaderboard.table_view import APPROXIMATE, BY_OWNER, OTHER_JUDGE, SUBMITTERS
from avdialog.leaderboard.view_types import Row, Table
from avdialog.reports.contradictions import MARK

_MARKED = {"submitters_verdicts": SUBMITTERS, "contradicted": MARK, "other_judge": OTHER_JUDGE}


def table_csv(table: Table) -> bytes:
    """Return a table as CSV, unrounded, with every mark and reason that the page shows."""
    approximate = [c.name for c in table.columns if c.heading.startswith(APPROXIMATE)]

    def cells(row: Row) -> dict[str, object]:
        scores: dict[str, object] = {}
        for name, cell in ((column.name, row.cells[column.name]) for column in table.columns):
            scores |= {name: cell.value, f"{name}_low": cell.low, f"{name}_high": cell.high}
        absent = {name: cell.note for name, cell in row.cells.items() if cell.value is None}
        return {
            "rank": row.rank,
            "name": row.name,
            "user": row.user,
            "complete": row.complete,
            **scores,
            "stated_cost": row.cost,
            "ranked_by": table.by,
            "worst_rank": int(row.rank_text.rpartition("–")[2]) if row.rank else None,
            "why_unranked": row.why_unranked,
            "replies": row.replies,
            "missing_replies": row.missing_replies,
            "why_missing": " ".join(f"{name}: {why}" for name, why in absent.items()),
            **{
                heading: " ".join(name for name, cell in row.cells.items() if mark in cell.marks)
                for heading, mark in _MARKED.items()
            },
            "approximate": " ".join(name for name in approximate if name not in absent),
            "lacks": "; ".join(row.lacks),
            "judged_by_owner": BY_OWNER in row.badges,
            "baseline": row.baseline,
            "notes": " ".join(row.notes),
            "signature": row.signature,
            "id": row.id,
        }

    rows = list(map(cells, table.rows))
    with TemporaryDirectory() as folder:
        header = list(rows[0]) if rows else ["rank", "name", "user", "complete"]
        write_table(path := Path(folder, "table.csv"), header, rows)
        return path.read_bytes()
