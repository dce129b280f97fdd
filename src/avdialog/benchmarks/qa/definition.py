"""The keys that make a table a benchmark, as `--set` gives them and as a TOML file holds them."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from avdialog.base.errors import InputError, unknown_name_error
from avdialog.base.readers import read_toml
from avdialog.base.validation import validate
from avdialog.base.writers import digest
from avdialog.data.hub import parse_hub_id
from avdialog.data.row_reader import normalise_fields
from avdialog.data.splits import has_table_suffix
from avdialog.judging.rubric import Rubric, read_rubric
from avdialog.runs.settings import Settings, setting

#: The task of a benchmark that has only one.
TASK = "qa"
#: As a key's value: no column, although one has the key's name.
NO_COLUMN = "none"

#: One name, several with commas between them, or a list.
Names = str | tuple[str, ...] | None


def _data_key(**limits: Any) -> Any:
    # The items' fingerprint signs what these stand for.
    return setting(None, decides=("replies", "scores"), signed=False, **limits)


class SplitKeys(Settings):
    """The keys that can be set for a benchmark file too."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    #: Which config of the dataset to read.
    config: str | None = _data_key()
    #: Which split: by default the only one, or `test`. `*` reads all and adds the column `split`.
    split: str | None = _data_key()
    #: Columns to break the score down by, of up to 500 values each.
    by: Names = _data_key()


class TableKeys(SplitKeys):
    """Which rows are read, and which column holds what."""

    #: The table's file within a folder or an archive.
    file: Names = _data_key()
    #: The column of questions, or one sentence for all rows, as in `Who says {word}?`
    question: str | None = _data_key()
    #: One column of lists (by default `choices` or `options`), or several columns, as `A,B,C`.
    choices: Names = _data_key()
    #: The options of all rows, in place of `choices`. A `ClassLabel` answer needs neither.
    labels: Names = _data_key()
    #: The column with the right option's text or letter, or with the judge's reference.
    answer: str | None = _data_key()
    #: Set it if the answers are indexes: the index of the first option.
    answer_base: int | None = _data_key(ge=0, le=1)
    #: `text` or `letter` if answers could be either; `count` for whole numbers, with no judge.
    answer_as: Literal["text", "letter", "count"] | None = _data_key()
    #: Columns of sound, or a pattern of columns such as `clips/{id}.wav`.
    audio: Names = _data_key()
    #: Columns of video, or a pattern. A video goes with its sound.
    video: Names = _data_key()
    #: Columns of images, or a pattern.
    image: Names = _data_key()
    #: A column of seconds at which the row's video and sound are cut. Used only if set.
    until: str | None = _data_key()
    #: A column with a spoken question's words, for the judge alone. Used only if set.
    transcript: str | None = _data_key()
    #: A column or a pattern that names each row. Without one, its position from 0.
    id: str | None = _data_key()
    #: A column or a pattern shared by rows that are not independent. By default the media file.
    group: str | None = _data_key()


class TaskKeys(TableKeys):
    """One task of a benchmark file."""

    #: The task's full name.
    title: str = ""
    #: One line on what the task asks.
    description: str = ""
    #: The request's wording, with `{question}` and `{choices}`, in place of ours.
    prompt: str | None = None
    #: The system message.
    system: str | None = None
    #: A rubric, as a path or a table, by which the judge rates open answers.
    rubric: Rubric | None = None
    #: Give the judge the item's media too.
    judge_media: bool = False
    #: Further scores. A class is a position among the options, and yes is the first.
    metrics: tuple[Literal["macro_f1", "weighted_f1", "f1_yes"], ...] = ()
    #: The number of questions. A report says so if the data has another.
    rows: int | None = None


class Definition(BaseModel):
    """A benchmark file. A task's key at its top applies to all of its tasks."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    #: The benchmark's name in commands and signatures.
    name: str = Field(pattern=r"^[A-Za-z][\w-]{0,59}$")
    #: Its full name.
    title: str = ""
    #: One line on what it asks.
    description: str = ""
    #: How to cite it.
    citation: str = ""
    #: The built-in benchmark beside which it is listed.
    beside: str = ""
    #: The data: a path from the file's folder, or a Hub id.
    source: str = ""
    #: The commit of that Hub dataset.
    revision: str = ""
    #: The data's licence, for the card. By default it is unknown.
    licence: str | None = None
    #: Whether the data may be pushed to the Hub or copied beside a report.
    redistributable: bool = False
    #: The terms of use, for the card.
    terms: str = ""
    #: Who made and labelled the data, for the card.
    credit: str = "Not stated."
    #: What the data cannot test, for the card.
    limits: str = "Not stated."
    #: The data's languages, for the card.
    languages: tuple[str, ...] = ("en",)
    #: Globs of the archives in which to look for media.
    archives: tuple[str, ...] = ("*",)
    #: Whether a media path may start from any folder of the data.
    find_anywhere: bool = False
    #: Whether `overall` is the mean over items, or over the first `by` column's categories.
    aggregation: Literal["items", "categories"] = "items"
    #: Aggregates, each a list of tasks. `overall` is then the mean of these aggregates.
    summary: dict[str, tuple[str, ...]] = {}
    #: The keys that differ in other copies of the data. They are tried where `file` is absent.
    copies: tuple[TableKeys, ...] = ()
    #: `[tasks.NAME]` tables, each with the keys in which it differs. `overall` is their mean.
    tasks: dict[str, TaskKeys]

    @model_validator(mode="after")
    def _check(self) -> Self:
        for name in (*self.tasks, *self.summary):
            if not name.replace("-", "_").isidentifier():
                raise InputError(f'"{name}" cannot name a score.', "use letters, digits, _ and -.")
        for name, tasks in self.summary.items():
            if not tasks:
                raise InputError(f'the summary "{name}" has no tasks.', "name some, or remove it.")
            if unknown := [task for task in tasks if task not in self.tasks]:
                raise unknown_name_error("task", unknown[0], self.tasks)
        first, *others = self.tasks.values()
        if self.aggregation == "categories" and (others or first.by in (None, (), "", NO_COLUMN)):
            raise InputError(
                'aggregation = "categories" needs one task, with categories.',
                'name their column first in "by". Several tasks are averaged anyway.',
            )
        return self

    @property
    def stored(self) -> dict[str, Any]:
        """The form in which a run keeps it."""
        return self.model_dump(mode="json", exclude_defaults=True)

    @property
    def digest(self) -> str:
        """A hash of all but where the data is, which its fingerprint stands for."""
        return digest({k: v for k, v in self.stored.items() if k not in ("source", "revision")})

    def location(self, folder: Path) -> str:
        """Return `source` as `--data` takes it. A path starts from the file's `folder`."""
        path = folder / Path(self.source).expanduser()
        if not self.source or (
            parse_hub_id(self.source) and not (path.exists() or has_table_suffix(path))
        ):
            return f"{self.source}@{self.revision}" if self.revision else self.source
        return str(path)


def read_definition(path: Path) -> Definition:
    """Read a benchmark file. A rubric that it names is read into it."""
    written, where = read_toml(path), str(path)
    own = Definition.model_fields
    try:
        top = normalise_fields(
            {k.lower().replace("license", "licence"): v for k, v in written.items()}
        )
        for name in top.keys() - own.keys() - TaskKeys.model_fields.keys():
            raise unknown_name_error("key", name, [*own, *TaskKeys.model_fields])
        shared = {name: top.pop(name) for name in list(top) if name not in own}
        tasks = top.pop("tasks", None) or {TASK: {"description": top.get("description", "")}}
        if not isinstance(tasks, dict) or not all(isinstance(t, dict) for t in tasks.values()):
            raise InputError('"tasks" holds no tables.', "begin each with a line [tasks.NAME].")
        keys = {name: _task_keys(shared | normalise_fields(t), path) for name, t in tasks.items()}
        return validate(Definition, {**top, "tasks": keys}, where)
    except InputError as error:
        raise error if error.problem.startswith(where) else error.at(where) from None


def _task_keys(keys: dict[str, Any], path: Path) -> TaskKeys:
    if isinstance(keys.get("rubric"), str):
        keys["rubric"] = read_rubric(path.parent / Path(keys["rubric"]).expanduser())
    return validate(TaskKeys, keys, str(path))


def as_names(value: Names) -> list[str]:
    """Return the names in a key's value.

    >>> as_names("a, b c"), as_names(("a, b",)), as_names(None)
    (['a', 'b c'], ['a, b'], [])
    """
    names = value.split(",") if isinstance(value, str) else value or ()
    return [name.strip() for name in names if name.strip()]
