"""A copy of Full-Duplex-Bench, version 1 or 1.5, or your own rows for `turn_taking`."""

from functools import cached_property

from avdialog.base.errors import InputError
from avdialog.benchmarks.builders.base import LayoutBuilder
from avdialog.benchmarks.streams.fdb import EXPECTED_SOURCE
from avdialog.benchmarks.turn_taking.data.layout import read_layout
from avdialog.benchmarks.turn_taking.tasks import TASKS
from avdialog.data.dataset import Dataset


class TurnTakingBench(LayoutBuilder):
    BENCHMARK = "turn_taking"

    @cached_property
    def layout(self) -> Dataset:
        if not self.config.source:
            raise InputError("there is no --source.", f"give {EXPECTED_SOURCE}, or items.jsonl.")
        return read_layout(self.root, TASKS).require_valid()
