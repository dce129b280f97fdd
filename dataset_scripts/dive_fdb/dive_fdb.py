"""Turn taking, pauses and interruptions from a copy of Full-Duplex-Bench, version 1 or 1.5."""

from functools import cached_property

from avdialog.base.errors import InputError
from avdialog.benchmarks.dive.builder import example_in
from avdialog.benchmarks.dive.fdb import WANTS, read_examples
from avdialog.benchmarks.dive.tasks import SCHEMA
from avdialog.data.conversion import LayoutBuilder
from avdialog.data.dataset import Dataset
from avdialog.data.items import Item
from avdialog.data.rows import Example


class DiveFdb(LayoutBuilder):
    SCHEMA = SCHEMA

    @cached_property
    def layout(self) -> Dataset:
        if not self.config.source:
            raise InputError("there is no --source.", f"give {WANTS}.")
        return read_examples(self.root).sound()

    def example(self, item: Item) -> Example:
        return example_in(self.layout, item)
