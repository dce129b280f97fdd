"""The open suite for MULTI-Bench's tasks, generated from a seed."""

from avdialog.benchmarks.builders.base import SuiteBuilder
from avdialog.benchmarks.multi.suite import MultiSuite


class MultiOpen(SuiteBuilder):
    SUITE = MultiSuite
