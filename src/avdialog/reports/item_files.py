"""Where a table of items may be written, and how an earlier one is recognised."""

import json
import mmap
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from avdialog.base.errors import InputError
from avdialog.base.paths import Location
from avdialog.benchmarks.qa.benchmark import TableBenchmark
from avdialog.data.dataset import INDEX_FILE
from avdialog.judging.human_ratings import RATINGS
from avdialog.reports.overwrite import check_replaceable
from avdialog.reports.result import EvalResult
from avdialog.runs.folder import ITEMS, is_run

SCORE = "score"
#: The breakdown fields follow these.
COLUMNS = (
    *("run", "key", "task", "group", "variant", "status", "outcome", SCORE),
    *("reply", "parsed", "reference"),
)
#: A run reads every JSON Lines file in these folders of its own.
_JOURNALS = ("replies", "verdicts")
#: The files that mark a built dataset, and one that `save_to_disk` wrote.
_DATASET_MARKS = (INDEX_FILE, "dataset_info.json", "dataset_dict.json")
_QUOTED = rb'(?:"[^"]*+")++'
_CSV_HEADER = re.compile(
    rb'\xef\xbb\xbf(?:%s|"%s")' % (",".join(COLUMNS).encode(), '","'.join(COLUMNS).encode())
)
_CSV_NAME = re.compile(rb',(?:%s|[^",\n]++)' % _QUOTED)


def check_items_path(path: Location, results: Iterable[EvalResult] = ()) -> Path:
    """Return the file that `path` names, or raise unless the items of `results` may go there."""
    file = Path(path).expanduser().resolve()
    is_ours = _RECOGNISERS.get(file.suffix.lower())
    if not is_ours:
        raise InputError(
            f"{file.name} names no format for items.", "end it in .jsonl, .csv or .parquet."
        )
    check_replaceable(file, "a table of items as avdialog wrote it", is_ours)
    if owner := _run_or_dataset(file) or _data_of(results, file):
        raise InputError(
            f"{file} would be taken for a part of {owner}.", "write it outside that folder."
        )
    return file


def json_line(row: Mapping[str, Any]) -> str:
    """Return a row as its line of a JSON Lines file."""
    return json.dumps(row, ensure_ascii=False, separators=(",", ":"), allow_nan=False) + "\n"


def parquet_mark(columns: Sequence[str]) -> dict[bytes, bytes]:
    """Return a Parquet file's metadata. Arrow keeps it when a column is added, so it lists them."""
    return {b"avdialog.items": json.dumps(list(columns)).encode()}


def _run_or_dataset(file: Path) -> str | None:
    """Name the run or the dataset, if any, whose files `file` would lie among."""
    for folder in file.parents:
        if is_run(folder) and file.relative_to(folder).parts[0] in (*_JOURNALS, ITEMS, RATINGS):
            return f"the run {folder}"
        if any((folder / name).is_file() for name in _DATASET_MARKS):
            return f"the dataset {folder}"
    return f"the dataset {file.parent}" if any(file.parent.glob("*-00000-of-*")) else None


def _data_of(results: Iterable[EvalResult], file: Path) -> str | None:
    """Name the data folder of one of `results`, if its reader would take `file` for its own."""
    for result in results:
        folder, benchmark = Path(result.run.manifest.data.location), result.benchmark
        if file.is_relative_to(folder) and (
            file == folder / ITEMS
            or isinstance(benchmark, TableBenchmark)
            or benchmark.bound_format.reads_as_table(folder)
        ):
            return f"the data in {folder}"
    return None


# Each reads the whole file, and holds it to our spelling. pandas and spreadsheets have their own,
# so a file that the user has added to and saved again is no longer ours.


def _is_json_lines(file: Path) -> bool:
    columns: list[str] = []
    try:
        with file.open(encoding="utf-8", newline="\n") as lines:
            for line in lines:
                row = json.loads(line)
                if not isinstance(row, dict) or json_line(row) != line.replace("\r\n", "\n"):
                    return False
                columns = columns or list(row)
                if list(row) != columns or tuple(columns[: len(COLUMNS)]) != COLUMNS:
                    return False
    except (OSError, ValueError, RecursionError):
        return False
    return True


def _is_csv(file: Path) -> bool:
    try:
        with file.open("rb") as raw, mmap.mmap(raw.fileno(), 0, access=mmap.ACCESS_READ) as text:
            if not (found := _CSV_HEADER.match(text)):
                return False
            number = rb'(?:""|[-+.\de]++)'
            cells = [number if name == SCORE else _QUOTED for name in COLUMNS]
            end = found.end()
            while found := _CSV_NAME.match(text, end):
                cells, end = [*cells, _QUOTED], found.end()
            return bool(re.compile(rb"\n(?:%s\n)*+" % b",".join(cells)).fullmatch(text, end))
    except OSError:
        return False


def _is_parquet(file: Path) -> bool:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        schema = pq.read_schema(file)
    except (OSError, pa.ArrowException):
        return False
    return bool(schema.metadata == parquet_mark(schema.names))


_RECOGNISERS = {".jsonl": _is_json_lines, ".csv": _is_csv, ".parquet": _is_parquet}
