"""Evaluate models that see, hear and talk.

The names here are public. Every module below is private, and may change in any release.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from avdialog.version import __version__

if TYPE_CHECKING:
    from avdialog.annotation.agreement import agreement
    from avdialog.base.errors import InputError
    from avdialog.benchmarks.avi.data.builder import AviBuilder
    from avdialog.benchmarks.base import Benchmark
    from avdialog.benchmarks.data_format import DataFormat, Question
    from avdialog.benchmarks.dive.data.builder import DiveBuilder
    from avdialog.benchmarks.metric import Metric
    from avdialog.benchmarks.multi.data.builder import MultiBuilder
    from avdialog.benchmarks.partner.data.builder import PartnerBuilder
    from avdialog.benchmarks.task import Task
    from avdialog.catalog.build import build
    from avdialog.data.dataset import Source
    from avdialog.engine.items import items
    from avdialog.engine.judge import judge
    from avdialog.engine.report import compare, report
    from avdialog.engine.run import run
    from avdialog.engine.score import score
    from avdialog.judging.assessor import Assessor
    from avdialog.judging.judge import Judge
    from avdialog.judging.response import Response
    from avdialog.judging.rubric import RubricJudge
    from avdialog.metrics import metric_path
    from avdialog.mining.run import mine
    from avdialog.models.python.interface import DuplexModel, TurnModel
    from avdialog.runs.outputs import Output, submitted
    from avdialog.runs.settings import Settings, setting
    from avdialog.scoring.answers import parse_choices
    from avdialog.sweeps.sweep import sweep
    from avdialog.training.callback import BenchmarkCallback

__all__ = [
    "Assessor",
    "AviBuilder",
    "Benchmark",
    "BenchmarkCallback",
    "DataFormat",
    "DiveBuilder",
    "DuplexModel",
    "InputError",
    "Judge",
    "Metric",
    "MultiBuilder",
    "Output",
    "PartnerBuilder",
    "Question",
    "Response",
    "RubricJudge",
    "Settings",
    "Source",
    "Task",
    "TurnModel",
    "__version__",
    "agreement",
    "build",
    "compare",
    "items",
    "judge",
    "metric_path",
    "mine",
    "parse_choices",
    "report",
    "run",
    "score",
    "setting",
    "submitted",
    "sweep",
]

# Imported on first use, so that `import avdialog` and `--help` cost nothing.
_HOMES = {
    "Assessor": "judging.assessor",
    "AviBuilder": "benchmarks.avi.data.builder",
    "Benchmark": "benchmarks.base",
    "BenchmarkCallback": "training.callback",
    "DataFormat": "benchmarks.data_format",
    "DiveBuilder": "benchmarks.dive.data.builder",
    "DuplexModel": "models.python.interface",
    "InputError": "base.errors",
    "Judge": "judging.judge",
    "Metric": "benchmarks.metric",
    "MultiBuilder": "benchmarks.multi.data.builder",
    "Output": "runs.outputs",
    "PartnerBuilder": "benchmarks.partner.data.builder",
    "Question": "benchmarks.data_format",
    "Response": "judging.response",
    "RubricJudge": "judging.rubric",
    "Settings": "runs.settings",
    "Source": "data.dataset",
    "Task": "benchmarks.task",
    "TurnModel": "models.python.interface",
    "agreement": "annotation.agreement",
    "build": "catalog.build",
    "compare": "engine.report",
    "items": "engine.items",
    "judge": "engine.judge",
    "metric_path": "metrics",
    "mine": "mining.run",
    "parse_choices": "scoring.answers",
    "report": "engine.report",
    "run": "engine.run",
    "score": "engine.score",
    "setting": "runs.settings",
    "submitted": "runs.outputs",
    "sweep": "sweeps.sweep",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'avdialog' has no attribute {name!r}")
    return getattr(import_module(f"avdialog.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
