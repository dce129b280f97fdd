"""The data format of `qa` and of benchmark files: their items, source and media."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from avdialog.base.errors import InputError
from avdialog.base.progress import print_status
from avdialog.benchmarks.data_format import DataFormat
from avdialog.benchmarks.qa.cells import Options, as_text, option_cells
from avdialog.benchmarks.qa.columns import KINDS
from avdialog.benchmarks.qa.definition import as_names
from avdialog.benchmarks.qa.judges import is_open
from avdialog.benchmarks.qa.opener import AbsentTableError, TableOpener
from avdialog.benchmarks.qa.rows import ItemReader
from avdialog.data.data_files import DataFiles
from avdialog.data.dataset import INDEX_FILE, CutFile, Dataset, ItemFiles, Source
from avdialog.data.hub import hub_id, locate_dataset
from avdialog.data.items import Fingerprint, Item
from avdialog.data.remote import RemoteDataset
from avdialog.data.row_reader import SOURCE, NumberedRow, collect_items
from avdialog.data.splits import AbsentConfigError, has_table_suffix
from avdialog.media.files import MediaFile

if TYPE_CHECKING:
    from avdialog.benchmarks.qa.benchmark import TableBenchmark

#: The configs and splits that are read without being named.
_USUAL_PARTS = ("default", "test", "train")


class TableFormat(DataFormat):
    """Any table that `datasets` opens. Media is downloaded or unpacked when it is first read."""

    benchmark: "TableBenchmark"

    def locate(self, data: str, *, media: bool = True) -> Path:
        path = Path(data).expanduser()
        if not path.exists():
            if has_table_suffix(path) or not (named := hub_id(data)):
                raise InputError(
                    f"{data}: no such file or folder.", "give a table, a folder or a Hub id."
                )
            path = RemoteDataset.listed(*named).root
        if not (path / INDEX_FILE).is_file():
            return path
        if idle := sorted(self.benchmark.settings.data_keys()):
            print_status(f"warning: {data} is built already, so {', '.join(idle)} changes nothing.")
        return locate_dataset(data)

    def reads_as_table(self, path: Path) -> bool:
        return self.benchmark.source_file is not None

    def is_layout(self, folder: Path) -> bool:
        """Return whether a file or folder has the names, and the columns, of a recorded set."""
        definition = self.benchmark.definition
        names = [as_names(keys.file) or as_names(keys.config) for keys in definition.tasks.values()]
        marks = [name.rpartition("/")[2] for some in names for name in some]
        places = [f"{start}{n}" for some in names for n in some for start in ("", "data/")]
        places += [glob for glob in definition.archives if glob != "*"]
        if self.benchmark.source_file or not (
            any(map(folder.match, [*marks, *places]))
            if folder.is_file()
            else any(any(folder.glob(place)) for place in places)
        ):
            return False
        try:
            return bool(self.read_layout(folder, self.benchmark.task_names).tasks)
        except InputError:
            return False

    def read_layout(self, path: Path, tasks: Collection[str], /) -> Dataset:
        definition, readers, absent = self.benchmark.definition, {}, []
        split = self.benchmark.keys(next(iter(tasks))).split or "test"
        files = DataFiles(
            path, archives=definition.archives, anywhere=definition.find_anywhere, split=split
        )
        tables = TableOpener(self.benchmark, files)
        rows: list[NumberedRow] = []
        for task in tasks:
            try:
                readers[task], numbered = tables.reader(task)
            except (AbsentTableError, AbsentConfigError) as error:
                absent.append(error)
                continue
            # Each config of a dataset numbers its embedded files from 0.
            prefix = f"{task}/" if len(definition.tasks) > 1 else ""
            keys = self.benchmark.keys(task)
            part = "/".join(
                name for name in (keys.config, keys.split) if name and name not in _USUAL_PARTS
            )
            items = readers[task].items(prefix, part)
            for (file, number, _), (name, item) in zip(numbered, items, strict=True):
                rows.append((file, number, {"id": name, "item": item}))
        if not readers:
            raise absent[0]

        def expect(items: Iterable[Item]) -> None:
            names = ((readers[i.task], name) for i in items for k in KINDS for name in i.inputs[k])
            files.expect(reader.sources[name].name for reader, name in names)

        terms = files.root / SOURCE
        dataset = collect_items(
            rows,
            files.content(terms).parent if terms.is_file() else files.root,
            lambda item: self._files(readers[item.task], item),
            _item_or_error,
            self._source(files, {task: reader.size for task, reader in readers.items()}),
            list(tasks),
            tasks,
            self.fingerprint,
        )
        expect(dataset.items)
        return replace(dataset, expect=expect, is_remote=bool(files.remote))

    def fingerprint(self, items: Iterable[Item]) -> str:
        """Leave out the breakdowns, so that adding one to a run asks nothing again."""
        definition, fingerprint = self.benchmark.definition, Fingerprint()
        for item in items:
            inputs, hidden = dict(item.inputs), dict(item.hidden)
            by = list(hidden.pop("by").values())
            if definition.aggregation == "categories":
                hidden["by"] = by[0]
            if definition.copies:  # which name the same media in other ways
                inputs |= {kind: len(inputs[kind]) for kind in KINDS}
            fingerprint.add(replace(item, inputs=inputs, hidden=hidden))
        return str(fingerprint)

    def read_reference(self, reference: Mapping[str, Any], position: int) -> Item:
        """Read a dataset's `reference`, or one that is written as `{"choices", "answer"}`."""
        if "key" in reference or len(self.benchmark.task_names) > 1:
            return super().read_reference(reference, position)
        options = Options.of(option_cells([reference.get("choices")]))
        answer, task = as_text(reference.get("answer")), self.benchmark.task_names[0]
        found = {n for n in (options.by_text(answer), options.by_letter(answer)) if n is not None}
        # A number may as well be an index.
        if len(found) != 1 or not isinstance(reference["answer"], str):
            raise InputError(
                'it has no "answer" that names just one of its "choices".',
                'give a `reference`, or {"choices": [...], "answer": "B. text"}.',
            )
        key = f"{task}/{as_text(reference.get('id', position))}"
        group = f"{task}/group-{reference['group']}" if "group" in reference else key
        return Item(key, task, group, {}, options.label(found.pop()) | {"by": {}})

    def keeps_reply(self, stored: Item, now: Item, *, judged: bool) -> bool:
        if dict(stored.inputs) != dict(now.inputs):
            return False
        if not (judged and stored.hidden and now.hidden and is_open(stored)):
            return True
        return all(stored.hidden.get(n) == now.hidden.get(n) for n in ("answer", "transcript"))

    def scores_as_written(self) -> bool:
        return self.benchmark.is_official

    def _source(self, files: DataFiles, sizes: Mapping[str, int]) -> Source:
        definition = self.benchmark.definition
        stated = {task: definition.tasks[task].rows for task in sizes}
        notes = tuple(
            f"This is not the published set: {task} has {sizes[task]:,} questions, not {rows:,}."
            for task, rows in stated.items()
            if rows not in (None, sizes[task])
        )
        name = files.remote.repo if files.remote else files.path.resolve().name
        return Source(
            name=definition.name,
            description=self.benchmark.title if definition.source else f"the questions in {name}",
            **definition.model_dump(include={"licence", "redistributable", "credit", "limits"}),
            card="table.md",
            official=all(stated.values()) and not (notes or self.benchmark.source_file),
            notes=notes,
            languages=definition.languages,
        )

    def _files(self, reader: ItemReader, item: Item) -> ItemFiles:
        def find(kind: str, name: str) -> MediaFile:
            source = reader.sources[name]
            file = self.benchmark.find_media(reader.table, source.name, item)
            if source.until is None:
                return replace(file, name=name)
            return CutFile(name, partial(_cut, file, kind, source.until), whole=file)

        return {kind: tuple(find(kind, name) for name in item.inputs[kind]) for kind in KINDS}


def _item_or_error(row: Mapping[str, Any]) -> Item:
    if isinstance(row["item"], InputError):
        raise row["item"]
    item: Item = row["item"]
    return item


def _cut(file: MediaFile, kind: str, until: float) -> MediaFile:
    """Return a recording up to a second. One that ends before it is given whole."""
    from avdialog.media.excerpt import excerpt, sound_excerpt
    from avdialog.media.prepared import recording_info

    end = min(until, recording_info(file).duration)
    return excerpt(file, [(0.0, end)]) if kind == "video" else sound_excerpt(file, 0.0, end)
