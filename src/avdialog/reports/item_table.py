"""The table with a row for each item and trial, and its JSON Lines, CSV and Parquet files."""

import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from avdialog.base.paths import Location
from avdialog.base.tables import write_table
from avdialog.base.writers import atomic_file, write_text
from avdialog.benchmarks.breakdowns import NO_CATEGORY
from avdialog.catalog.loader import private_keys
from avdialog.data.items import Item
from avdialog.judging.speech import TRANSCRIPT
from avdialog.protocols.dialogue.turns import turn_step
from avdialog.reports.item_files import COLUMNS, SCORE, check_items_path, json_line, parquet_mark
from avdialog.reports.item_results import ReplyRow, reference_of, replies_of, utterance_lines
from avdialog.reports.result import EvalResult

_BATCH_ROWS = 4096
#: So that a right answer scores 100, and not 99.99999999999999.
_DECIMALS = 10


class ItemTable:
    """The rows of some runs, made as they are read. Every column but `score` is text or null."""

    def __init__(self, results: Mapping[str, EvalResult], data: Location | None = None) -> None:
        """`results` are keyed by their name in `run`. `data` locates data that has moved."""
        self._results, self._data = results, data
        fields = (
            field
            for result in results.values()
            for item in result.run.items
            for field in _categories(result, item)
        )
        self._column_of = _breakdown_columns(list(dict.fromkeys(fields)))
        self.columns = [*COLUMNS, *self._column_of.values()]
        self.schema = pa.schema(
            (name, pa.float64() if name == SCORE else pa.string()) for name in self.columns
        )

    def rows(self) -> Iterator[dict[str, Any]]:
        for run, result in self._results.items():
            private = private_keys(result.run, None) | private_keys(result.run, self._data)
            for key, group in groupby(replies_of(result), lambda reply: reply.item.key):
                replies = list(group)
                shared = {"run": run, **self._item_cells(result, replies[0].item)}
                for reply in replies:
                    cells = shared | _reply_cells(reply, result.scored_as_written)
                    if key in private:
                        cells |= dict.fromkeys(("reply", "parsed", "reference"))
                    yield {name: _encodable(cells.get(name)) for name in self.columns}

    def batches(self) -> Iterator[pa.RecordBatch]:
        rows = self.rows()
        while batch := list(islice(rows, _BATCH_ROWS)):
            yield pa.RecordBatch.from_pylist(batch, self.schema)

    def _item_cells(self, result: EvalResult, item: Item) -> dict[str, str | None]:
        cells: dict[str, str | None] = {"key": item.key, "task": item.task, "group": item.group}
        if view := reference_of(result, item):
            cells["reference"] = (view.answer if view.plain is None else view.plain) or None
        for field, names in _categories(result, item).items():
            cells[self._column_of[field]] = _category_cell(names)
        return cells


def write_items(
    results: Mapping[str, EvalResult], path: Location, data: Location | None = None
) -> Path:
    """Write the items of results, keyed by run folder, as .jsonl, .csv or .parquet."""
    file, table = check_items_path(path, results.values()), ItemTable(results, data)
    match file.suffix.lower():
        case ".jsonl":
            write_text(file, map(json_line, table.rows()))
        case ".csv":
            write_table(file, table.columns, table.rows())
        case _:
            schema = table.schema.with_metadata(parquet_mark(table.columns))
            with atomic_file(file, "wb") as out, pq.ParquetWriter(out, schema) as writer:
                for batch in table.batches():
                    writer.write_batch(batch)
    return file


def _reply_cells(reply: ReplyRow, as_written: bool) -> dict[str, str | float | None]:
    prediction = reply.prediction
    parsed = prediction.timeline.headline if prediction.timeline else prediction.answer
    return {
        "variant": reply.variant,
        "status": reply.status,
        "outcome": reply.outcome,
        SCORE: None if reply.score is None else round(reply.score, _DECIMALS),
        "reply": _reply_text(reply, as_written),
        "parsed": parsed if reply.status == "ok" else None,
    }


def _reply_text(reply: ReplyRow, as_written: bool) -> str | None:
    """Return the words that were scored. Of a reply in speech alone, they are its transcript."""
    output, transcript = reply.scored_output(as_written), reply.verdicts.get(TRANSCRIPT)
    heard = transcript.output.get("heard") if transcript else None
    by_step = heard if isinstance(heard, Mapping) else {}
    if "utterances" in output:
        return utterance_lines(output["utterances"])
    if "turns" in output:
        turns = enumerate(output["turns"], 1)
        return "\n".join(turn["reply"] or by_step.get(turn_step(n), "") for n, turn in turns)
    text: str | None = output.get("text")
    return "\n".join(by_step.values()) if by_step and not (text or "").strip() else text


def _categories(result: EvalResult, item: Item) -> Mapping[str, Sequence[str]]:
    return result.benchmark.get_task(item.task).categories(item) if item.hidden else {}


def _category_cell(names: Sequence[str]) -> str | None:
    """Return an item's category, or its several categories as a JSON list."""
    if len(names) > 1:
        return json.dumps(list(names), ensure_ascii=False)
    return names[0] if names and names[0] != NO_CATEGORY else None


def _breakdown_columns(fields: Sequence[str]) -> dict[str, str]:
    """Name each field's column, with `by_` before a name that is taken. SQL ignores case.

    >>> _breakdown_columns(["topic", "Score", "task", "by_task"])
    {'topic': 'topic', 'Score': 'by_Score', 'task': 'by_by_task', 'by_task': 'by_task'}
    """
    taken, names = {"", *COLUMNS}, {}
    for field in sorted(fields, key=lambda each: each.casefold() in COLUMNS):
        name = _encodable(field)
        while name.casefold() in taken:
            name = f"by_{name}"
        taken.add(name.casefold())
        names[field] = name
    return {field: names[field] for field in fields}


def _encodable(value: Any) -> Any:
    """Spell out lone surrogates, which a model may write, and neither UTF-8 nor Arrow can hold."""
    if isinstance(value, str) and not value.isascii():
        return value.encode(errors="backslashreplace").decode()
    return value
