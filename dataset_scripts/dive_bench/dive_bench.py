"""A folder with `items.jsonl`, from disk or from the Hub, as a dataset."""

from pathlib import Path

from avdialog.benchmarks.dive.builder import example_in
from avdialog.benchmarks.dive.layout import read_layout
from avdialog.benchmarks.dive.tasks import SCHEMA, TASKS
from avdialog.data.conversion import LayoutBuilder
from avdialog.data.dataset import Dataset
from avdialog.data.items import Item
from avdialog.data.rows import Example


class DiveBench(LayoutBuilder):
    SCHEMA = SCHEMA
    PAPER = "DIVE"
    OPEN_SUITE = "dive_open"

    def read(self, folder: Path) -> Dataset:
        return read_layout(folder, TASKS)

    def example(self, item: Item) -> Example:
        return example_in(self.layout, item)
