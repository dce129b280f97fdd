"""The base classes of benchmarks whose rows are streams with an instruction."""

from avdialog.base.writers import digest
from avdialog.benchmarks.base import Benchmark
from avdialog.benchmarks.task import Task
from avdialog.data.dataset import ItemFiles
from avdialog.data.items import Item
from avdialog.models.base import Message
from avdialog.runs.manifest import PromptRecord


class StreamTask(Task):
    breakdown_fields = ("condition",)

    def messages(self, item: Item, files: ItemFiles, variant: str = "") -> tuple[Message, ...]:
        return (Message("system", (item.inputs["instruction"],)),)


class StreamBenchmark(Benchmark):
    def prompt_record(self) -> PromptRecord:
        return PromptRecord(name="avdialog", digest=digest("the instruction alone"))
