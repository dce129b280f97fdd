"""A folder with `items.jsonl`, from disk or from the Hub, as a dataset. Its videos are cut."""

from avdialog.benchmarks.builders.base import LayoutBuilder


class PartnerBench(LayoutBuilder):
    BENCHMARK = "partner"
