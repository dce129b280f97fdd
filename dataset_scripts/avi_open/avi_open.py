"""The open suite for AVI-Bench's tasks, generated from a seed."""

from avdialog.benchmarks.avi.suite import AviSuite
from avdialog.benchmarks.builders.base import SuiteBuilder


class AviOpen(SuiteBuilder):
    SUITE = AviSuite
