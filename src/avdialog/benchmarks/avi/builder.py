"""The base of dataset scripts whose rows have the official shape."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from avdialog.base.errors import InputError, unknown
from avdialog.benchmarks.avi.prompts import own_prompts
from avdialog.benchmarks.avi.rows import ties, to_item
from avdialog.benchmarks.avi.tasks import SCHEMA, TASK_OF
from avdialog.data.builder import ItemBuilder
from avdialog.data.dataset import Files, Source
from avdialog.data.folder import files_in, media_name
from avdialog.data.items import Item
from avdialog.data.rows import Example
from avdialog.media.files import MediaFile

__all__ = ["AviBuilder", "Source"]


class AviBuilder(ItemBuilder):
    """A script writes `origin`, `subsets` (by task folder) and `rows`."""

    SCHEMA = SCHEMA

    def rows(self, folder: str) -> Iterator[dict[str, Any]]:
        """Rows as in `data.json`, with their options as lists.

        Media paths are relative to `--source`, or are all keys of the row's `files` of bytes.
        """
        raise NotImplementedError("the script has no rows()")

    def examples(self, subset: str) -> Iterator[Example]:
        if subset not in TASK_OF:
            raise unknown("task folder", subset, TASK_OF)
        prompts = own_prompts()
        groups: dict[str, str] = {}
        for position, row in enumerate(self.rows(subset)):
            try:
                made = row.get("files") if isinstance(row, dict) else None
                # Generated files of different tasks often have the same names.
                base = subset if made else "."
                item = to_item(row, subset, position, base, official=False)
            except InputError as error:
                raise error.at(f"{subset}, row {position + 1}") from None
            group = next((groups[tie] for tie in ties(item) if tie in groups), item.key)
            groups |= dict.fromkeys(ties(item), group)
            given = {media_name(base, name): data for name, data in (made or {}).items()}
            yield Example(replace(item, group=group), self._files(item, given), prompts.text(item))

    def _files(self, item: Item, given: Mapping[str, bytes]) -> Files:
        on_disk = files_in(Path(self.config.source or ".").expanduser(), SCHEMA, item)
        return {
            column: tuple(MediaFile(f.name, given[f.name]) if f.name in given else f for f in files)
            for column, files in on_disk.items()
        }
