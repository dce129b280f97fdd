"""The base of dataset scripts whose rows have the shape of `items.jsonl`."""

from collections.abc import Iterator
from typing import Any

from avdialog.base.errors import InputError, unknown
from avdialog.benchmarks.multi.prompts import prompt_of
from avdialog.benchmarks.multi.rows import to_item
from avdialog.benchmarks.multi.tasks import SCHEMA, TASKS
from avdialog.data.builder import ItemBuilder
from avdialog.data.dataset import Source
from avdialog.data.folder import files_in, media_name
from avdialog.data.rows import Example
from avdialog.media.files import MediaFile

__all__ = ["MultiBuilder", "Source"]


class MultiBuilder(ItemBuilder):
    """A script writes `origin`, `subsets` (by task) and `rows`."""

    SCHEMA = SCHEMA

    def rows(self, task: str) -> Iterator[dict[str, Any]]:
        """Rows as in `items.jsonl`. They may leave out `task`.

        Media paths are relative to `root`, or are all keys of the row's `files` of bytes.
        """
        raise NotImplementedError("the script has no rows()")

    def examples(self, subset: str) -> Iterator[Example]:
        if subset not in TASKS:
            raise unknown("task", subset, TASKS)
        root = self.root
        for number, row in enumerate(self.rows(subset), 1):
            try:
                made = row.get("files") if isinstance(row, dict) else None
                # Generated files of different tasks often have the same names.
                base = subset if made else "."
                item = to_item({"task": subset, **row} if isinstance(row, dict) else row, base)
                if item.task != subset:
                    raise InputError(f"its task is {item.task}.", f"yield it for {item.task}.")
            except InputError as error:
                raise error.at(f"{subset}, row {number}") from None
            given = {media_name(base, name): data for name, data in (made or {}).items()}
            files = {
                column: tuple(MediaFile(f.name, given.get(f.name, f.source)) for f in on_disk)
                for column, on_disk in files_in(root, SCHEMA, item).items()
            }
            yield Example(item, files, prompt_of(item))
