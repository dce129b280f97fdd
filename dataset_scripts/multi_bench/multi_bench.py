"""A folder with `items.jsonl`, from disk or from the Hub, as a dataset."""

from pathlib import Path

from avdialog.benchmarks.multi.layout import read_layout
from avdialog.benchmarks.multi.prompts import prompt_of
from avdialog.benchmarks.multi.tasks import SCHEMA, TASKS
from avdialog.data.conversion import LayoutBuilder
from avdialog.data.dataset import Dataset
from avdialog.data.items import Item
from avdialog.data.rows import Example


class MultiBench(LayoutBuilder):
    SCHEMA = SCHEMA
    PAPER = "MULTI-Bench"
    OPEN_SUITE = "multi_open"

    def read(self, folder: Path) -> Dataset:
        return read_layout(folder, TASKS)

    def example(self, item: Item) -> Example:
        return Example(item, self.layout.files(item), prompt_of(item))
