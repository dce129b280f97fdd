from typing import Any

from avdialog.base.errors import InputError
from avdialog.benchmarks.multi.tasks import DIALOGUE
from avdialog.benchmarks.registry import make_benchmark
from avdialog.metrics import base, multi


class Multi(base.JsonMetric):
    """MULTI-Bench's whole table: four choice tasks, dialogues, memory and the diagnostics."""

    INPUTS = """
    Args:
        predictions: a raw reply, or for a dialogue the list of its replies; None is a missing one.
        references: the dataset's `reference` column, in the same order.
        inputs: its `inputs` column, which judges and the table of language mixing need.
        judge: the model that rates dialogues.
        Any other keyword is a setting of the benchmark, such as `recogniser`.
    """

    def measure(self, predictions: list[Any], references: list[Any], settings: Any) -> Any:
        inputs, judge = settings.pop("inputs", None), settings.pop("judge", None)
        benchmark = make_benchmark("multi", settings)
        items = multi.multi_items(benchmark, references, {}, inputs)
        judged = {judge, settings.get("acoustic_judge")} - {None, "", "none"}
        if judged and inputs is None and any(item.task == DIALOGUE for item in items):
            raise InputError(
                "a judge needs the user's profile and lines, which no reference holds.",
                'add inputs=rows["inputs"].',
            )
        replies = benchmark.bound_format.read_metric_predictions(
            zip(items, predictions, strict=True)
        )
        report = base.score_items(benchmark, items, replies, judge)
        turns = (turn for record in replies.records for turn in record.output.get("turns", ()))
        if not all(turn["user"] for turn in turns) and report["details"].pop("mixing", None):
            report["notes"].append(
                'Language mixing needs the user\'s lines: add inputs=rows["inputs"].'
            )
        return report
