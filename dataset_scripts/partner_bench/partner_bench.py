"""A folder with `items.jsonl`, from disk or from the Hub, as a dataset. Its videos are cut."""

from pathlib import Path

from avdialog.benchmarks.partner.builder import example_of
from avdialog.benchmarks.partner.layout import read_layout
from avdialog.benchmarks.partner.tasks import SCHEMA, TASKS
from avdialog.data.conversion import LayoutBuilder
from avdialog.data.dataset import Dataset
from avdialog.data.items import Item
from avdialog.data.rows import Example


class PartnerBench(LayoutBuilder):
    SCHEMA = SCHEMA
    PAPER = "Partner-Bench"
    OPEN_SUITE = "partner_open"

    def read(self, folder: Path) -> Dataset:
        return read_layout(folder, TASKS)

    def example(self, item: Item) -> Example:
        return example_of(item, self.layout.files, self.layout.where(item))
