"""The `demo` command: small real models on the open suites, with and without what they need."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, Literal

from avdialog.base.imports import require_extras
from avdialog.base.paths import Location
from avdialog.base.progress import print_status
from avdialog.benchmarks.metric import ChanceLevel
from avdialog.catalog.suite_names import SuiteName
from avdialog.engine.run import run
from avdialog.media.decoder import check_decoder
from avdialog.models.tts.espeak import Espeak
from avdialog.reports.chance import against_chance, chance_levels
from avdialog.reports.export import write_page
from avdialog.reports.overwrite import check_page_path
from avdialog.reports.report import results_of
from avdialog.reports.result import EvalResult, Score
from avdialog.scoring.figures import IntervalEstimate

_PAGE = "report.html"
_GUESSER = "baseline:random"


Standing = Literal["above", "at", "below", "unscored"]


@dataclass(frozen=True)
class DemoTask:
    """The items of one benchmark that the demo asks, and the model that it asks."""

    benchmark: str
    #: What the items ask of a model, in a few words.
    asks: str
    score: str
    #: A bundled model file.
    model: str
    #: The options of `run` that choose the items, and those that the ablation changes.
    options: Mapping[str, str | int]
    ablation: Mapping[str, str | int]
    #: What the ablation takes away.
    without: str
    settings: Mapping[str, str] = field(default_factory=dict)
    size: int | None = None
    #: The detail, row and column that hold the ablation's score, if `score` leaves its items out.
    control: tuple[str, str, str] | None = None


# Chosen on seed 7, and reported on seeds 0 and 1.
TASKS = (
    DemoTask(
        "avi",
        "see a thing",
        "AVH",
        "smolvlm2-500m",
        {"tasks": "AVH", "only": "easy", "limit": 20},
        {"drop": "video"},
        "the picture",
    ),
    DemoTask(
        "multi",
        "recall a fact",
        "memory",
        "whisper-smollm2-360m",
        {"tasks": "memory", "only": "distance 1"},
        # A dialogue needs some sound, so only the line that tells the fact is taken away.
        {"only": "never planted", "limit": 8},
        "the fact",
        {"lang": "en"},
        size=160,
        control=("memory", "never planted", "recall"),
    ),
    DemoTask(
        "partner",
        "take a turn",
        "fact_accuracy",
        "smolvlm2-500m",
        {"tasks": "next_turn", "only": "easy", "limit": 6},
        {"drop": "video"},
        "the picture",
        {"input": "transcript"},
    ),
    DemoTask(
        "dive",
        "answer in time",
        "CQI",
        "voice-agent-smolvlm2",
        {"tasks": "CQI", "limit": 5},
        {"drop": "audio"},
        "the sound",
        # On the real clock, the score would depend on the machine's speed.
        {"clock": "virtual", "recogniser": "none"},
    ),
)


@dataclass(frozen=True)
class Measurement:
    """One run's score on a demo task, beside the task's chance level."""

    result: EvalResult
    #: None if the run is incomplete.
    score: Score | IntervalEstimate | None
    chance: ChanceLevel
    #: The score's name, unless it is a cell of a further table.
    name: str | None

    @property
    def items(self) -> int:
        return sum(task.items for task in self.result.tasks.values())

    @property
    def standing(self) -> Standing:
        """Where the whole interval lies, beside chance."""
        if not self.score or self.score.low is None or self.score.high is None:
            return "unscored"
        if self.name:  # as the report says it
            standing = against_chance(self.result, self.name)
            return standing if standing == "above" or standing == "below" else "at"
        if self.score.low > self.chance.value:
            return "above"
        return "below" if self.score.high < self.chance.value else "at"


@dataclass(frozen=True)
class DemoRow:
    task: DemoTask
    whole: Measurement
    #: Only a score above chance has one, since no other has anything to lose.
    ablation: Measurement | None

    @property
    def measurements(self) -> tuple[Measurement, ...]:
        return (self.whole, self.ablation) if self.ablation else (self.whole,)


def demo(out: Location, *, quick: bool, seed: int) -> Iterator[DemoRow]:
    """Run each task's model or, if `quick`, a random guesser."""
    root = Path(out).expanduser()
    check_page_path(root / _PAGE)
    require_extras("The demo", *(["torch"] if quick else ["torch", "speech"]))
    check_decoder()
    Espeak().check()
    for task in TASKS:
        ask = partial(_run, task, seed, root / f"seed-{seed}" / task.benchmark)
        # The default voice is a download.
        result = ask("random", _GUESSER, {"voice": "espeak"}) if quick else ask("model", task.model)
        chance = chance_levels(result)[task.score]
        score = result.score(task.score) if result.complete else None
        whole = Measurement(result, score, chance, task.score)
        ablation = None
        if whole.standing == "above" and not quick:
            result = ask("ablation", task.model, task.ablation)
            name = None if task.control else task.score
            ablation = Measurement(result, _ablation_score(task, result), chance, name)
        yield DemoRow(task, whole, ablation)


def demo_page(rows: Sequence[DemoRow], out: Location) -> Path:
    results = (each.result for row in rows for each in row.measurements)
    return write_page({str(result.run.folder): result for result in results}, Path(out) / _PAGE)


def _ablation_score(task: DemoTask, result: EvalResult) -> Score | IntervalEstimate | None:
    if not result.complete:
        return None
    if not task.control:
        return result.score(task.score)
    detail, row, column = task.control
    return result.details[detail].rows[row][column]


def _run(
    task: DemoTask,
    seed: int,
    folder: Path,
    name: str,
    model: str,
    changes: Mapping[str, str | int] | None = None,
) -> EvalResult:
    """Show the command that makes a run, and make it."""
    data, out = SuiteName(f"{task.benchmark}_open", seed, task.size), folder / name
    options: dict[str, Any] = {"data": str(data), **task.options, **(changes or {})}
    flags = [("--model", model), *((f"--{option}", value) for option, value in options.items())]
    flags += [*(("--set", "=".join(pair)) for pair in task.settings.items()), ("--out", out)]
    print_status(f"avdialog run {task.benchmark} {shlex.join(map(str, chain(*flags)))}")
    report = run(task.benchmark, model, out, settings=task.settings, **options)
    return results_of({name: report})[name]
