"""Writing a builder's items as a dataset: Parquet with embedded media, a card and an index."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from avdialog.base.errors import InputError, MediaError
from avdialog.base.progress import Advance, progress
from avdialog.base.writing import new_folder, write_json, write_text
from avdialog.data.builder import ItemBuilder
from avdialog.data.card import render_card
from avdialog.data.index import INDEX, Index, TaskIndex
from avdialog.data.items import Fingerprint

# Small row groups let a run read one item's media without loading the task's.
_GROUP_BYTES = 4 * 1024**2
_GROUP_ROWS = 100


def write_dataset(builder: ItemBuilder, out: Path) -> Index:
    """Build into `out`, which appears only when it is whole."""
    subsets = builder.subsets()
    schema = builder.info.features.arrow_schema
    tally = _Tally()
    with new_folder(out) as draft, progress("Building", sum(subsets.values())) as advance:
        (draft / "data").mkdir()
        for subset in subsets:
            # Media is compressed already, and statistics on it would copy it into the footer.
            with pq.ParquetWriter(
                draft / _file(subset), schema, write_statistics=False, compression="snappy"
            ) as writer:
                for rows in _row_groups(builder, subset, tally, advance):
                    writer.write_table(pa.Table.from_pylist(rows, schema))
        index = Index(
            benchmark=builder.SCHEMA.benchmark, source=builder.origin(), tasks=tally.tasks()
        )
        write_text(draft / "README.md", render_card(builder.CARD, index))
        write_json(draft / INDEX, index.model_dump())
    return index


def _file(subset: str) -> str:
    return f"data/{subset}.parquet"


class _Tally:
    def __init__(self) -> None:
        self.keys: set[str] = set()
        self.sizes: Counter[str] = Counter()
        self.fingerprints: defaultdict[str, Fingerprint] = defaultdict(Fingerprint)
        self.files: defaultdict[str, dict[str, str]] = defaultdict(dict)

    def tasks(self) -> dict[str, TaskIndex]:
        return {
            task: TaskIndex(
                items=size, fingerprint=str(self.fingerprints[task]), files=self.files[task]
            )
            for task, size in self.sizes.items()
        }


def _row_groups(
    builder: ItemBuilder, subset: str, tally: _Tally, advance: Advance
) -> Iterator[list[dict[str, Any]]]:
    rows, size = [], 0
    try:
        for example in builder.examples(subset):
            item = example.item
            if item.key in tally.keys:
                raise InputError(f'two items have the key "{item.key}".', "give each its own.")
            tally.keys.add(item.key)
            tally.sizes[item.task] += 1
            tally.fingerprints[item.task].add(item)
            tally.files[item.task][subset] = _file(subset)
            rows.append(builder.row(example))
            size += _media_bytes(rows[-1])
            advance(True)
            if size >= _GROUP_BYTES or len(rows) >= _GROUP_ROWS:
                yield rows
                rows, size = [], 0
    except MediaError as error:
        raise InputError(f"{subset}: {error}") from error
    if rows:
        yield rows


def _media_bytes(row: dict[str, Any]) -> int:
    cells = (cell for value in row.values() for cell in (value if type(value) is list else [value]))
    return sum(len(cell["bytes"]) for cell in cells if isinstance(cell, dict))
