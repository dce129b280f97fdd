"""The open suite for Partner-Bench's task, generated from a seed."""

from avdialog.benchmarks.builders.base import SuiteBuilder
from avdialog.benchmarks.partner.suite import PartnerSuite


class PartnerOpen(SuiteBuilder):
    SUITE = PartnerSuite
