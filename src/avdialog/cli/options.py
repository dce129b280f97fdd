"""The options that several commands share."""

from typing import Annotated

from typer import Argument, Option

from avdialog.base.errors import InputError

DATA_HELP = "A built dataset, a Hub id, a table, or the benchmark's own layout."

Benchmark = Annotated[
    str, Argument(help="Such as avi (see `avdialog list`), FILE.toml or FILE.py.")
]
BenchmarkFile = Annotated[
    str | None,
    Option("--benchmark", metavar="FILE", help="The Python or TOML file of your own benchmark."),
]
Data = Annotated[
    str | None, Option(metavar="DATA", help=f"{DATA_HELP} Default: its open suite or source.")
]
Judge = Annotated[
    str | None, Option(metavar="M", help="The judge; for avi, the model that rewrites replies.")
]
Run = Annotated[str, Argument(metavar="RUN", help="A run's folder.")]
MovedData = Annotated[str | None, Option(metavar="DATA", help="The run's data, if it has moved.")]
MaxCost = Annotated[
    float | None, Option(metavar="X", help="Stop before the run costs more; needs prices.")
]
VerdictFolder = Annotated[
    str | None, Option(metavar="DIR", help="Where to keep the judge's verdicts; default the cache.")
]
Tasks = Annotated[str | None, Option(metavar="A,B", help="Only these tasks.")]
Limit = Annotated[
    int | None, Option(metavar="N", min=1, help="The first whole groups with N items a task.")
]
Concurrency = Annotated[int | None, Option(metavar="N", min=1, help="Requests in flight at most.")]
Rules = Annotated[
    str | None,
    Option(metavar="strict|official", help="Ours, which is the default, or the paper's."),
]
StoredRules = Annotated[
    str | None, Option(metavar="strict|official", help="By default the run's own.")
]
StoredJudge = Annotated[
    str | None, Option(metavar="NAME", help="Use this judge's verdicts, not the latest one's.")
]
FailedAsWrong = Annotated[
    bool, Option("--failed-as-wrong", help="Count failed items as wrong, not as undone.")
]
Set = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="A setting of the benchmark.")
]
Port = Annotated[
    int | None, Option(metavar="N", min=1, max=65535, help="Default: the first free from 7860.")
]
Json = Annotated[bool, Option("--json", help="Print one JSON object instead of the table.")]


def import_benchmark(file: str | None) -> None:
    """Import the file that `--benchmark` names, so that data and entries find it by name."""
    from avdialog.benchmarks.registry import named_benchmark

    if file:
        named_benchmark(file)


def settings(pairs: list[str] | None) -> dict[str, str]:
    """Parse the values of `--set`."""
    for pair in pairs or ():
        if "=" not in pair:
            raise InputError(f'--set "{pair}" has no value.', "write --set KEY=VALUE.")
    return dict(pair.split("=", 1) for pair in pairs or ())
