"""The open suite of `turn_taking`, generated from a seed."""

from avdialog.benchmarks.builders.base import SuiteBuilder
from avdialog.benchmarks.turn_taking.suite import TurnTakingSuite


class TurnTakingOpen(SuiteBuilder):
    SUITE = TurnTakingSuite
