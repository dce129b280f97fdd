"""The open suite for DIVE's tasks, generated from a seed."""

from avdialog.benchmarks.builders.base import SuiteBuilder
from avdialog.benchmarks.dive.suite import DiveSuite


class DiveOpen(SuiteBuilder):
    SUITE = DiveSuite
