"""MMAR, whose official rule is MMAU's."""

from avdialog.benchmarks.recorded.base import RecordedBenchmark
from avdialog.benchmarks.recorded.mmau import has_only_its_words


class Mmar(RecordedBenchmark):
    skips_missing = True
    read_official = staticmethod(has_only_its_words)
