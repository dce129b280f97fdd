"""A folder with `items.jsonl`, from disk or from the Hub, as a dataset."""

from avdialog.benchmarks.builders.base import LayoutBuilder


class DiveBench(LayoutBuilder):
    BENCHMARK = "dive"
