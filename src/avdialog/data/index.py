"""The index that makes a folder of Parquet files a built dataset."""

from pathlib import Path

from pydantic import BaseModel

from avdialog.base.reading import read_json
from avdialog.base.validation import check_format, validate
from avdialog.data.dataset import Source

FORMAT = 1
INDEX = "avdialog.json"


class TaskIndex(BaseModel):
    items: int
    fingerprint: str
    #: The fingerprint of the rows as they are stored. It differs where answers are withheld.
    checksum: str
    #: The Parquet file of each subset, relative to the folder. Most tasks have one subset.
    files: dict[str, str]


class Index(BaseModel):
    format: int = FORMAT
    benchmark: str
    source: Source
    #: As text, since 128 bits are more than some JSON readers keep.
    seed: str | None = None
    withheld: bool = False
    tasks: dict[str, TaskIndex]


def read_index(folder: Path) -> Index:
    path = folder / INDEX
    record = read_json(path)
    check_format(record, FORMAT, str(path))
    return validate(Index, record, str(path))
