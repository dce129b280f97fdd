"""A copy of a dataset that can be run but not scored."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath

from avdialog.data.dataset import Dataset, Schema
from avdialog.data.index import Index
from avdialog.data.items import Item
from avdialog.data.rows import Example
from avdialog.data.writer import write_dataset


def write_withheld(
    dataset: Dataset, schema: Schema, prompt: Callable[[Item], str], out: Path
) -> Index:
    """Write a copy of a dataset that can be run but not scored.

    It has no labels, hidden media or seed. Files are renamed, since their names can hold labels.
    """
    numbers: dict[str, int] = {}

    def anonymous_name(name: str) -> str:
        return f"{numbers.setdefault(name, len(numbers)):06d}{PurePosixPath(name).suffix}"

    def examples(task: str) -> Iterator[Example]:
        for item in dataset.tasks[task]:
            # Without its labels, an item names no hidden media.
            inputs, files = dict(item.inputs), dict(dataset.files(replace(item, hidden={})))
            for column in schema.media:
                if column.hidden:
                    continue
                for file in files[column.name]:
                    file.check()  # while an error can still give its real name
                files[column.name] = tuple(
                    replace(f, name=anonymous_name(f.name)) for f in files[column.name]
                )
                names = [file.name for file in files[column.name]]
                inputs[column.name] = names if column.many else next(iter(names), None)
            shown = replace(item, inputs=inputs, hidden={})
            yield Example(shown, files, prompt(shown))

    index = Index(benchmark=schema.benchmark, source=dataset.source, withheld=True, tasks={})
    sizes = {task: len(items) for task, items in dataset.tasks.items()}
    return write_dataset(out, schema, index, sizes, examples, dataset.fingerprints)
