"""The `list` command: everything that can be named on the command line."""

import json

from avdialog.benchmarks.base import Benchmark
from avdialog.benchmarks.metric import SCORE, Metric
from avdialog.benchmarks.registry import ANY_TABLE, listed_benchmarks, named_benchmark
from avdialog.benchmarks.task import Task
from avdialog.catalog.build import dataset_scripts
from avdialog.metrics import metric_names
from avdialog.models.registry import model_files, spec_forms, voice_files
from avdialog.reports.legend import shared_measure


def listing() -> dict[str, list[str]]:
    """Return the names that the command line takes, by heading."""
    kinds = listed_benchmarks()
    beside = {
        f"{main.description or main.title} Beside {main.name}:": [
            _benchmark_text(kind) for kind in kinds if kind.beside == main.name
        ]
        for main in kinds
    }
    names = {kind.name for kind in kinds}
    return {
        "Benchmarks": [_benchmark_text(kind) for kind in kinds if kind.beside not in names],
        **beside,
        "Models": spec_forms("model"),
        "Model files": list(model_files()),
        "Voices": spec_forms("voice"),
        "Voice files": list(voice_files()),
        "Recognisers": spec_forms("recogniser"),
        "Dataset scripts": sorted(
            [*dataset_scripts(), *(k.name for k in kinds if not k.open_suite)]
        ),
        "Metrics": metric_names(),
    }


def describe(name_or_file: str) -> dict[str, list[str]]:
    """Return what a benchmark says of itself, by heading."""
    kind = named_benchmark(name_or_file)
    tasks, defaults = kind.declared_tasks.values(), {}
    for name, field in kind.Settings.model_fields.items():
        defaults[name] = json.dumps(field.default, default=str, ensure_ascii=False).strip('"')
    metrics = {metric.name: metric for task in tasks for metric in task.metrics.values()}
    metrics |= {metric.name: metric for metric in kind.metrics}
    if not shared_measure(kind, kind.task_names) and len(tasks) > 1:
        metrics.pop(SCORE, None)  # each task has its own
    source = kind.default_data and f"Its data is {kind.default_data}."
    return {
        kind.title: list(filter(None, (kind.description or kind.name, kind.citation, source))),
        "Tasks": list(map(_task_text, tasks)),
        "Metrics": [f"{name}  {_metric_text(metric)}" for name, metric in metrics.items()],
        "Settings": [
            f"{name}={defaults[name]}  decides {' and '.join(sorted(rule.decides))}"
            for name, rule in kind.Settings.rules_by_name().items()
        ],
    }


def _benchmark_text(kind: type[Benchmark]) -> str:
    tasks = "" if kind.task_names == (ANY_TABLE,) else f" ({', '.join(kind.task_names)})"
    return f"{kind.name}  {kind.title}{tasks}"


def _task_text(task: Task) -> str:
    title = "" if task.title == task.name else f"{task.title}: "
    return f"{task.name}  {title}{task.description} ({task.protocol_name})"


def _metric_text(metric: Metric) -> str:
    facts = [*filter(None, [metric.unit]), f"{metric.low:g} to {metric.high:g}"]
    if not metric.higher_is_better:
        facts.append("lower is better")
    if metric.chance is not None:
        facts.append(f"chance level {'at least ' * metric.chance_is_bound}{metric.chance:g}")
    if metric.approximate:
        facts.append("approximate")
    title = f"{metric.title}: " if metric.title else ""
    return f"{title}{metric.description} ({', '.join(facts)})".strip()
