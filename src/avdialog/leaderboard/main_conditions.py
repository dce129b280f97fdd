"""The conditions that an owner states for a main table, and the command that enters a table."""

import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from avdialog.base.errors import InputError, unknown_name_error
from avdialog.base.readers import read_toml
from avdialog.base.validation import validate
from avdialog.benchmarks.base import Benchmark
from avdialog.benchmarks.registry import benchmark_class, make_benchmark
from avdialog.engine.resume import new_manifest
from avdialog.engine.selection import select_items
from avdialog.judging.judge import Judge
from avdialog.leaderboard.ranking import BoardEntry
from avdialog.leaderboard.references import ReferenceData
from avdialog.leaderboard.store import MAIN_FILE
from avdialog.models.registry import read_settings
from avdialog.models.tts.settings import BUILT_IN_VOICES, DEFAULT_VOICE
from avdialog.protocols.base import SCRIPTED, DialogueSettings
from avdialog.reports.conditions import without_digest
from avdialog.reports.signature import Signature, differing_parts, make_signature
from avdialog.runs.manifest import ModelRecord

#: The parts of a signature that depend on the model too, so that no command fixes them.
BY_MODEL = ("clock", "trigger", "chunk", "speech")
#: A submitter's word is copied into a command only if it names no file and no code.
_PLAIN_SPEC = re.compile(r"(openai|gemini|hf):\w[\w.@:-]*(/\w[\w.@:-]*)?")
_PLAIN_WORD = re.compile(r"\w[\w.+-]*")


class RunOptions(BaseModel):
    """One benchmark's section of `main.toml`: the options of `avdialog run` for its main table."""

    model_config = ConfigDict(extra="forbid", frozen=True, populate_by_name=True)

    #: Which of the board's datasets, as its `--data` names it. By default the first.
    data: str | None = None
    #: What submitters give `--data`, such as the Hub id of the copy without answers.
    handed_out: str | None = None
    #: The judge's model spec. Verdicts of any other judge are not ranked.
    judge: str | None = None
    #: The simulated user.
    user: str | None = None
    #: The voice of a generated suite, and of the user in dialogues.
    voice: str | None = None
    #: The scoring rules.
    rules: str | None = None
    #: Trials of each item.
    repeats: int = Field(default=1, ge=1, le=100)
    #: The keys of `--set`.
    settings: dict[str, str | bool | int | float] = Field(default_factory=dict, alias="set")
    #: The score to rank by, if not the benchmark's headline.
    rank_by: str | None = None


@dataclass(frozen=True)
class Recipe:
    """Options for a run on some data, with the signature that they give but for its assessors."""

    reference: ReferenceData
    options: RunOptions
    benchmark: Benchmark
    signature: Signature
    #: Whether the replies are made with another tool, and given to `avdialog score`.
    imported: bool = False

    def unmet(self, signature: Signature) -> list[str]:
        """Return the names of the parts of a table's signature that these options do not give."""
        ours, theirs = dict(self.signature.parts), dict(signature.parts)
        for parts in (ours, theirs):  # a user's digest covers settings of the machine that ran it
            parts["user"] = without_digest(parts.get("user", ""))
        return [n for n in differing_parts([theirs, ours]) if n in ours or n not in BY_MODEL]

    def has_fixed_settings(self, entry: BoardEntry) -> bool:
        """Return whether an entry agrees in the settings that a stream's `trigger` stands for."""
        kind, settings = self.benchmark.Settings, self.benchmark.settings
        fixed = (name for name, rule in kind.rules_by_name().items() if rule.fixed)
        return all(
            entry.settings.get(name, kind.model_fields[name].default) == getattr(settings, name)
            for name in fixed
        )

    def command(self, results: str | None, drop: str | None = None) -> str:
        """Return the command that makes an entry. `results` is the board's Hub dataset, if any."""
        options, benchmark, run = self.options, self.benchmark, f"runs/{self.benchmark.name}"
        file = benchmark.source_file and benchmark.source_file.name
        source = ["--predictions", "REPLIES"] if self.imported else ["--model", "MODEL"]
        words = ["avdialog", "score" if self.imported else "run", file or benchmark.name, *source]
        flags = {
            "data": options.handed_out or self.reference.public_name or "DATA",
            "voice": None if self.imported else options.voice,
            "judge": options.judge,
            "user": options.user,
            "rules": options.rules,
            "repeats": options.repeats if options.repeats > 1 else None,
            "drop": drop,
        }
        words += [word for n, value in flags.items() if value for word in (f"--{n}", str(value))]
        for name, value in options.settings.items():
            words += ["--set", f"{name}={str(value).lower() if isinstance(value, bool) else value}"]
        submit = ["avdialog", "submit", run, "--to", results or "submission"]
        if any(assessor.listens for assessor in benchmark.declared_assessors().values()):
            submit.append("--with-audio")
        if file and file.lower().endswith(".py"):
            submit += ["--benchmark", file]
        return f"{shlex.join([*words, '--out', run])} && {shlex.join(submit)}"


def make_recipe(reference: ReferenceData, options: RunOptions, *, imported: bool = False) -> Recipe:
    """Work out the signature that a whole run with these options has on a board."""
    kind, dataset = benchmark_class(reference.benchmark), reference.dataset
    has_user = issubclass(kind.Settings, DialogueSettings)
    voice = dataset.source.voice
    # A suite's name generates it anew, in the default voice unless another is named.
    is_generated = not options.handed_out and kind.has_suite(
        (reference.public_name or "").partition(":")[0]
    )
    if is_generated and options.voice is None and voice != DEFAULT_VOICE:
        options = options.model_copy(update={"voice": voice})
    if options.voice:
        named = BUILT_IN_VOICES.get(options.voice)
        if is_generated and named:
            voice = named
        elif is_generated or not (has_user or voice in (named, options.voice)):
            raise InputError(f'this data cannot have the voice "{options.voice}".', "leave it out.")
    user_voice = options.voice if has_user else None
    benchmark = make_benchmark(
        kind, options.settings, voice=user_voice, user=options.user, rules=options.rules
    )
    model = ModelRecord(label="", settings={})
    prompts = None if imported else benchmark.prompt_record()
    manifest = new_manifest(benchmark, dataset.source.name, dataset, model, prompts)
    manifest.repeats = options.repeats
    manifest.data.source = dataset.source.model_copy(update={"voice": voice})
    if not imported:
        benchmark.bind_data(dataset)
        manifest.conditions = benchmark.settings.signed("replies")
        selected, _ = select_items(benchmark, dataset, None, None)
        for protocol, tasks in benchmark.tasks_by_protocol(selected).items():
            manifest.conditions |= protocol.conditions({t: dataset.tasks[t] for t in tasks})
    for task, items in dataset.tasks.items():
        required = benchmark.get_task(task).required_items(items, manifest.conditions)
        manifest.data.tasks[task].selected = len(required)
    signature = make_signature(benchmark, manifest, failed_as_wrong=False)
    return Recipe(reference, options, benchmark, signature, imported)


def recipe_of(
    reference: ReferenceData, signature: Signature, entry: BoardEntry, judge: str | None
) -> Recipe:
    """Return the options that come nearest to a table's `signature`, given one of its entries."""
    kind, parts = benchmark_class(reference.benchmark), dict(signature.parts)
    fields, imported = kind.Settings.model_fields, parts.get("prompts") == "unknown"
    rules = kind.Settings.rules_by_name()
    settings = {n: v for n, v in entry.settings.items() if rules[n].fixed or n == "paper"}
    for name in (name for name in fields if name in parts and name not in ("voice", "recogniser")):
        is_default = parts[name] == kind.Settings().signed_value(name)
        if not is_default and _PLAIN_WORD.fullmatch(parts[name]) and rules[name].signed:
            settings[name] = parts[name]
    settings |= {n: entry.settings[n] for n in ("turns", "noise_kind") if n in entry.settings}
    if parts.get("clock", "virtual") != "virtual":
        settings["clock"] = parts["clock"]
    if parts.get("recogniser") == "none":
        settings["recogniser"] = "none"
    user = without_digest(parts.get("user", SCRIPTED))
    spoken = parts.get("user_voice", "").partition(":")[2] or parts.get("voice")
    fallback = RunOptions(judge=judge and (judge if _PLAIN_SPEC.fullmatch(judge) else "JUDGE"))
    update = {
        "user": user if _PLAIN_SPEC.fullmatch(user) else None,
        "voice": spoken if spoken in BUILT_IN_VOICES and spoken != DEFAULT_VOICE else None,
        "rules": settings.pop("rules", None),
        "repeats": int(parts.get("repeats", 1)),
        "settings": settings,
    }
    try:
        return make_recipe(reference, fallback.model_copy(update=update), imported=imported)
    except InputError:  # a submitter's conditions need not be any that a run can have
        return usual_recipe(reference, fallback, imported=imported)


def usual_recipe(
    reference: ReferenceData, options: RunOptions, *, imported: bool = False
) -> Recipe:
    """Like `make_recipe`, but for saved replies if no item can be run with these options."""
    try:
        return make_recipe(reference, options, imported=imported)
    except InputError:
        return make_recipe(reference, options, imported=True)


def read_main_file(
    file: Path, data_of: Mapping[str, Callable[[], Sequence[ReferenceData]]]
) -> tuple[dict[str, Recipe], list[InputError]]:
    """Read the owner's conditions. Return them by benchmark, with the faults of the others.

    `data_of` has a function for each of the board's benchmarks, which returns its datasets.
    """
    try:
        sections = read_toml(file)
    except InputError as error:
        return {}, [InputError(error.problem.replace(str(file), MAIN_FILE), error.fix)]
    recipes, errors = {}, []
    for name, section in sections.items():
        try:
            if not isinstance(section, dict):
                raise InputError(f'"{name}" is outside a section.', "put it under [BENCHMARK].")
            if name not in data_of:
                raise unknown_name_error("benchmark of this board", name, data_of)
            recipes[name] = _stated_recipe(name, section, data_of[name]())
        except InputError as error:
            errors.append(error.at(MAIN_FILE))
    return recipes, errors


def _stated_recipe(
    name: str, section: Mapping[str, Any], references: Sequence[ReferenceData]
) -> Recipe:
    options = validate(RunOptions, section, f"[{name}]")
    try:
        chosen = [each for each in references if options.data in (None, *each.aliases)]
        if not chosen or (options.data and len(chosen) > 1):
            raise InputError(
                f'"data" names {"several" if chosen else "none"} of the board\'s datasets.',
                "write it as the board's --data has it.",
            )
        recipe = make_recipe(chosen[0], options)
        benchmark = recipe.benchmark
        if options.judge:
            if not any(isinstance(a, Judge) for a in benchmark.declared_assessors().values()):
                raise InputError("these conditions have no use for a judge.", 'leave out "judge".')
            spec = read_settings(options.judge).model
            recipe = replace(recipe, options=recipe.options.model_copy(update={"judge": spec}))
        if options.rank_by and options.rank_by not in (names := score_names(benchmark)):
            raise unknown_name_error("score to rank by", options.rank_by, names)
    except InputError as error:
        raise error.at(f"[{name}]") from None
    return recipe


def score_names(benchmark: type[Benchmark] | Benchmark) -> list[str]:
    """List the scores that a board may show: the aggregates, then each task with its parts."""
    names = [metric.name for metric in benchmark.metrics]
    for task in benchmark.task_names:
        names += [task, *(f"{task}.{part}" for part in benchmark.display.parts)]
    return names
