"""Turn taking, pauses and interruptions from a copy of Full-Duplex-Bench, version 1 or 1.5."""

from functools import cached_property

from avdialog.base.errors import InputError
from avdialog.benchmarks.builders.base import LayoutBuilder
from avdialog.benchmarks.dive.data.layout import read_examples
from avdialog.benchmarks.streams.fdb import EXPECTED_SOURCE
from avdialog.data.dataset import Dataset


class DiveFdb(LayoutBuilder):
    BENCHMARK = "dive"

    @cached_property
    def layout(self) -> Dataset:
        if not self.config.source:
            raise InputError("there is no --source.", f"give {EXPECTED_SOURCE}.")
        return read_examples(self.root).require_valid()
