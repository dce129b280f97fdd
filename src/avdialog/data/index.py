"""The index that makes a folder of Parquet files a built dataset."""

from pathlib import Path

from pydantic import BaseModel

from avdialog.base.reading import read_json
from avdialog.base.validation import check_format, validate
from avdialog.data.dataset import Source

FORMAT = 1
INDEX = "avdialog.json"


class TaskIndex(BaseModel):
    """One task's entry in a built dataset's index."""

    items: int
    fingerprint: str
    #: The fingerprint of the rows as they are stored. It differs where answers are withheld.
    checksum: str
    #: The Parquet file of each subset, relative to the folder. Most tasks have one subset.
    files: dict[str, str]


class Index(BaseModel):
    """The contents of a built dataset's `avdialog.json`."""

    format: int = FORMAT
    benchmark: str
    source: Source
    #: Stored as text, since some JSON readers lose precision on 128-bit integers.
    seed: str | None = None
    withheld: bool = False
    tasks: dict[str, TaskIndex]


def read_index(folder: Path) -> Index:
    path = folder / INDEX
    record = read_json(path)
    check_format(record, FORMAT, str(path))
    return validate(Index, record, str(path))
