"""The data format of `qa` and of benchmark files: finding their table, and their media."""

import json
import shlex
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from avdialog.base.errors import InputError, MediaError, first_line
from avdialog.base.progress import print_status
from avdialog.benchmarks.data_format import DataFormat
from avdialog.benchmarks.qa.cells import Options, as_text, option_cells
from avdialog.benchmarks.qa.columns import KINDS, UnclearKeyError, column_names, likely_columns
from avdialog.benchmarks.qa.definition import TableKeys, TaskKeys, as_names
from avdialog.benchmarks.qa.rows import ItemReader
from avdialog.data.archives import ARCHIVE_NAME
from avdialog.data.data_files import DataFiles
from avdialog.data.dataset import INDEX_FILE, CutFile, Dataset, ItemFiles, Source
from avdialog.data.hub import hub_id, locate_dataset
from avdialog.data.items import Fingerprint, Item
from avdialog.data.remote import RemoteDataset
from avdialog.data.row_reader import SOURCE, NumberedRow, collect_items, row_location
from avdialog.data.splits import AbsentConfigError, has_table_suffix
from avdialog.data.table import Table
from avdialog.media.files import MediaFile

if TYPE_CHECKING:
    from avdialog.benchmarks.qa.benchmark import TableBenchmark

#: How many unclear keys are settled by guesses, so that one message gives all the settings.
_GUESSES = 5


class _AbsentError(InputError):
    """The data lacks a task's file."""


class _Rows(NamedTuple):
    table: Table
    numbered: list[NumberedRow]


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
        tables = _TableOpener(self.benchmark, path, files)
        rows: list[NumberedRow] = []
        for task in tasks:
            try:
                readers[task], numbered = tables.reader(task)
            except (_AbsentError, AbsentConfigError) as error:
                absent.append(error)
                continue
            # Each config of a dataset numbers its embedded files from 0.
            items = readers[task].items(f"{task}/" if len(definition.tasks) > 1 else "")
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
            self._source(path, files, {task: reader.size for task, reader in readers.items()}),
            list(tasks),
            tasks,
        )
        expect(dataset.items)
        fingerprints = {task: self.fingerprint(items) for task, items in dataset.tasks.items()}
        return replace(
            dataset, fingerprints=fingerprints, expect=expect, is_remote=bool(files.remote)
        )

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
        found = {options.by_text(answer), options.by_letter(answer)} - {None}
        if len(found) != 1 or (index := found.pop()) is None:
            raise InputError(
                'it has no "answer" that names just one of its "choices".',
                'give a `reference`, or {"choices": [...], "answer": "B. text"}.',
            )
        key = f"{task}/{as_text(reference.get('id', position))}"
        group = f"{task}/group-{reference['group']}" if "group" in reference else key
        label = {"answer": options.texts[index], "options": options.texts}
        return Item(key, task, group, {}, label | {"right": options.equal_to(index), "by": {}})

    def scores_as_written(self) -> bool:
        return self.benchmark.is_official

    def _source(self, path: Path, files: DataFiles, sizes: Mapping[str, int]) -> Source:
        definition = self.benchmark.definition
        stated = {task: definition.tasks[task].rows for task in sizes}
        notes = tuple(
            f"This is not the published set: {task} has {sizes[task]:,} questions, not {rows:,}."
            for task, rows in stated.items()
            if rows not in (None, sizes[task])
        )
        name = files.remote.repo if files.remote else path.resolve().name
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


class _TableOpener:
    """Opens each task's table in one dataset. Tasks that share a table read it once."""

    def __init__(self, benchmark: "TableBenchmark", path: Path, files: DataFiles) -> None:
        self._benchmark, self._path, self._files = benchmark, path, files
        self._opened: dict[tuple[Any, ...], _Rows] = {}
        self._name = files.remote.repo if files.remote else str(path)

    def reader(self, task: str) -> tuple[ItemReader, list[NumberedRow]]:
        keys, copies = self._benchmark.keys(task), self._benchmark.definition.copies
        errors: list[InputError] = []
        try:
            return self._read(task, keys, self._table_path(keys))
        except InputError as error:
            is_one_table = self._path.is_file() and has_table_suffix(self._path)
            if not (isinstance(error, _AbsentError) or is_one_table):
                raise
            errors.append(error)
        for copy in copies:
            try:
                return self._read(task, self._benchmark.keys(task, copy), self._path)
            except InputError as error:
                errors.append(error)
        if errors[1:] and isinstance(errors[0], _AbsentError):
            problem = f"{errors[0].problem} Nor is it a known copy: {errors[-1].problem}"
            raise _AbsentError(problem, errors[0].fix)
        raise errors[0]

    def _table_path(self, keys: TaskKeys) -> Path:
        """Return the task's file, or the folder whose config and split are its table."""
        path, files, names = self._path, self._files, as_names(keys.file)
        if path.is_file() and not ARCHIVE_NAME.fullmatch(path.name):
            places = {(k.file, k.config) for k in self._benchmark.definition.tasks.values()}
            if not has_table_suffix(path) and path.suffix.lower() != ".txt":
                raise InputError(
                    f"{path} is no table.", "save it as CSV, JSON, JSON Lines or Parquet."
                )
            if len(places) == 1 or any(map(path.match, names)) or path.parent.name == keys.config:
                return path
            raise _AbsentError(f"{path} is the table of no task.", "give the data's folder.")
        if not names:
            if path.is_file():
                raise InputError(f"{path} is an archive.", self._fix({"file": "ITS_TABLE.csv"}))
            return path
        try:
            found = next(filter(None, map(files.loose, names)), None)
            found = found or self._benchmark.published_labels(files)
            if found := found or next(filter(None, map(files.packed, names)), None):
                return found
        except MediaError as error:
            raise InputError(str(error)) from error
        url = self._benchmark.labels_url
        fix = f"download {url} into it." if url else "give the folder that holds it."
        raise _AbsentError(f"{self._name} has no {names[0]}.", fix)

    def _read(self, task: str, keys: TaskKeys, path: Path) -> tuple[ItemReader, list[NumberedRow]]:
        if (place := (path, keys.config, keys.split)) not in self._opened:
            table = Table(
                path,
                self._files,
                config=keys.config,
                split=keys.split,
                likely_columns=likely_columns(keys),
                how_to_name="add --set {}." if self._is_set else "add {}, with --set or as a key.",
            )
            self._opened[place] = _Rows(table, list(table.rows()))
        table, records = self._opened[place]
        numbered = list(self._questions(task, records))
        if not numbered:
            raise _AbsentError(
                f"{path} has no rows for {task}.", "check that it is the right file."
            )
        rows = [row for _, _, row in numbered]
        judged, rated = (
            bool(self._benchmark.get_task(task).assessors),
            self._benchmark.has_rubric(task),
        )
        read = partial(ItemReader, task, table=table, rows=rows, judged=judged, rated=rated)
        try:
            reader = read(keys)
        except UnclearKeyError as error:
            where = self._name if path.is_dir() else path
            columns = ", ".join(column_names(rows))[:1000]
            problem = f"{where}: {error.problem}. Its columns are: {columns}."
            raise InputError(problem, self._settle(error, keys, read)) from None
        if self._is_set:
            reader.columns.warn_of_unused_media()
        return reader, numbered

    def _questions(self, task: str, records: Sequence[NumberedRow]) -> Iterator[NumberedRow]:
        for file, number, record in records:
            where = row_location(file, number, None)
            if not isinstance(record, Mapping):
                raise InputError(f"{where}: it is not an object.", 'write it as {"question": ...}.')
            try:
                yield from ((file, number, row) for row in self._benchmark.questions(task, record))
            except (LookupError, TypeError, AttributeError, ValueError) as error:
                raise InputError(
                    f"{where}: it is not as {self._benchmark.name} has it ({first_line(error)}).",
                    "give the file as it was published.",
                ) from error

    def _settle(self, error: UnclearKeyError, keys: TaskKeys, read: Any) -> str:
        """Return the fix that sets every unclear key, found by trying the guesses in turn."""
        guesses, other = dict(error.guesses), error.other
        for _ in range(_GUESSES):
            try:
                read(TaskKeys.model_validate(dict(keys) | guesses))
                break
            except UnclearKeyError as further:
                if further.guesses.keys() <= guesses.keys():
                    break
                guesses, other = further.guesses | guesses, further.other or other
            except InputError:
                break
        return self._fix(guesses, other)

    def _fix(self, guesses: Mapping[str, str], other: str = "") -> str:
        instead = f" If that is wrong, try {other}." if other else ""
        if self._is_set:
            pairs = (f"--set {shlex.quote(f'{key}={value}')}" for key, value in guesses.items())
            return f"check these, and add them:\n  {' '.join(pairs)}\n{instead.strip()}".strip()
        if not self._benchmark.source_file:
            return "give the data as it was published, or run `qa` on it."
        lines = (
            f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in guesses.items()
        )
        return f"put {' and '.join(lines)} in {self._benchmark.source_file.name}.{instead}"

    @property
    def _is_set(self) -> bool:
        """Whether the keys come from `--set`, and not from a file."""
        return isinstance(self._benchmark.settings, TableKeys)


def _item_or_error(row: Mapping[str, Any]) -> Item:
    if isinstance(row["item"], InputError):
        raise row["item"]
    item: Item = row["item"]
    return item


def _cut(file: MediaFile, kind: str, until: float) -> bytes | Path:
    """Return a recording up to a second. One that ends before it is given whole."""
    from avdialog.media.excerpt import excerpt, sound_excerpt
    from avdialog.media.video import probe

    file = file.resolved()
    end = min(until, probe(file.long()).duration)
    part = excerpt(file, [(0.0, end)]) if kind == "video" else sound_excerpt(file, 0.0, end)
    source = part.resolved().source
    assert not callable(source)
    return source
